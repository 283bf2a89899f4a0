// Constructs that make tasks in whatever team there is, and wait for them.

#include <pthread.h>

#include "stress.h"

enum { CELLS = 5 };

Value waited_tasks(Node node) {
    int count = draw_count(&node);
    Value sum = 0;
    for (int i = 0; i < count; i++) {
        int kind = draw(&node, 0, 9);
        Node own = child(node, i, count);
        if (kind == 0) {
#pragma omp task shared(sum) untied
            add(&sum, work(own));
        } else {
#pragma omp task shared(sum) if (kind != 1) final(kind == 2) mergeable
            add(&sum, work(own));
        }
        if (kind == 3) {
#pragma omp taskyield
        }
    }
#pragma omp taskwait
    return sum;
}

// Each task leaves its children behind.
static void split(Node node, int from, int to, int count, Value *sum) {
    if (to - from == 1) add(sum, work(child(node, from, count)));
    if (to - from <= 1) return;
#pragma omp task
    split(node, from, (from + to) / 2, count, sum);
#pragma omp task
    split(node, (from + to) / 2, to, count, sum);
}

Value task_group(Node node) {
    int count = draw_count(&node);
    Value sum = 0;
#pragma omp taskgroup
    split(node, 0, count, count, &sum);
    return sum;
}

Value task_reduction(Node node) {
    int count = draw_count(&node);
    Value sum = 0;
#pragma omp taskgroup task_reduction(+ : sum)
    for (int i = 0; i < count; i++) {
#pragma omp task in_reduction(+ : sum)
        {
            Value own = work(child(node, i, count));
            sum += own;
        }
    }
    return sum;
}

Value task_loop(Node node) {
    int count = draw_count(&node), pieces = draw(&node, 1, 20), by = draw(&node, 1, 3);
    Value sum = 0;
    if (draw(&node, 0, 1)) {
#pragma omp taskloop grainsize(pieces) shared(sum)
        for (int i = 0; i < count * by; i += by) add(&sum, work(child(node, i, count)));
    } else {
#pragma omp taskloop num_tasks(pieces) shared(sum) nogroup
        for (long i = count * by; i > 0; i -= by) add(&sum, work(child(node, i, count)));
#pragma omp taskwait
    }
    return sum;
}

// Nothing but the dependences orders these tasks' plain reads and writes.
Value task_graph(Node node) {
    int count = draw_count(&node);
    Value cells[CELLS] = {0}, value = 0;
    for (int i = 0; i < count; i++) {
        Value *from = &cells[draw(&node, 0, CELLS - 1)], *to = &cells[draw(&node, 0, CELLS - 1)];
        int kind = draw(&node, 0, 19);
        Node own = child(node, i, count);
        if (kind < 10) {
#pragma omp task depend(in : *from) depend(inout : *to) if (kind > 0)
            *to = chain(chain(*to, *from), work(own));
        } else if (kind < 12) {
#pragma omp task depend(out : *to)
            *to = work(own);
        } else if (kind < 17) {
#pragma omp task depend(mutexinoutset : *to)
            {
                Value before = *to;
                *to = before + work(own);
            }
        } else if (kind < 19) {
#pragma omp task shared(cells) depend(iterator(k = 0 : CELLS), in : cells[k]) depend(inout : *to)
            for (int k = 0; k < CELLS; k++) *to = chain(*to, cells[k]);
        } else {
#pragma omp taskwait depend(in : *from)
            value = chain(value, *from);
        }
    }
#pragma omp taskwait
    for (int k = 0; k < CELLS; k++) value = chain(value, cells[k]);
    return value;
}

typedef struct {
    omp_event_handle_t event;
    Value value;
} Errand;

static void *fulfil(void *argument) {
    Errand *errand = argument;
    errand->value = mix(errand->value);
    omp_fulfill_event(errand->event);
    return NULL;
}

// A thread from outside OpenMP completes the first task.
Value detached_task(Node node) {
    Errand errand = {.value = work(child(node, 0, 1))};
#ifdef _OPENMP
    if (!node.doomed && !omp_in_final()) {
        omp_event_handle_t event = 0;
        pthread_t thread;
        Value value;
#pragma omp task detach(event) shared(errand, thread) depend(out : errand)
        {
            errand.event = event;
            pthread_create(&thread, NULL, fulfil, &errand);
        }
#pragma omp task shared(errand, value) depend(in : errand)
        value = errand.value;
#pragma omp taskwait
        pthread_join(thread, NULL);
        return value;
    }
#endif
    return mix(errand.value);
}

Value cancelled_tasks(Node node) {
    int count = 1 + draw_count(&node), wanted = draw(&node, 0, count - 1);
    Value value = 0;
#pragma omp taskgroup
    for (int i = 0; i < count; i++) {
#pragma omp task shared(value)
        {
            if (i == wanted) {
                value = work(child(node, i, 2));
#pragma omp cancel taskgroup
            }
#pragma omp cancellation point taskgroup
            work(doom(child(node, i, count * 2)));
        }
    }
    return value;
}
