// The deadlocks that can be planted at a leaf. Each says which kinds of finding are right for it.

#include <pthread.h>
#include <stdio.h>

#include "stress.h"

static omp_lock_t first, second;

static void announce(const char *kinds) {
    puts(kinds);
    fflush(stdout);
}

static void lock_twice(void) {
    announce("self-deadlock");
    omp_set_lock(&first);
    omp_set_lock(&first);
}

static void mutex_twice(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    announce("self-deadlock");
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
}

static void enter_critical(void) {
#pragma omp critical(planted)
    announce("");
}

static void critical_inside_itself(void) {
    announce("self-deadlock");
#pragma omp critical(planted)
    enter_critical();
}

static void locks_in_opposite_orders(void) {
    announce("wait-cycle");
#pragma omp parallel num_threads(2)
    {
        omp_set_lock(omp_get_thread_num() ? &first : &second);
#pragma omp barrier
        omp_set_lock(omp_get_thread_num() ? &second : &first);
    }
}

static void lock_held_at_barrier(void) {
    announce("wait-cycle");
#pragma omp parallel num_threads(3)
    {
        omp_set_lock(&first);
#pragma omp barrier
    }
}

// The kind depends on which thread takes the task.
static void lock_held_at_taskwait(void) {
    announce("self-deadlock wait-cycle");
    omp_set_lock(&first);
#pragma omp task
    omp_set_lock(&first);
#pragma omp taskwait
}

static void barrier_for_some(void) {
    announce("barrier-mismatch");
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() > 0) {
#pragma omp barrier
    }
}

void deadlock(Node node) {
    static void (*const deadlocks[])(void) = {
        lock_twice, mutex_twice, critical_inside_itself, locks_in_opposite_orders,
        lock_held_at_barrier, lock_held_at_taskwait, barrier_for_some,
    };
    omp_init_lock(&first);
    omp_init_lock(&second);
    deadlocks[draw(&node, 0, COUNT(deadlocks) - 1)]();
    fail("the planted deadlock holds");
}
