// Tasks, and what orders them.
#include <pthread.h>

#include "check.h"

static long fibonacci(int n) {
  if (n < 2) return n;
  long a, b;
#pragma omp task shared(a) untied
  a = fibonacci(n - 1);
#pragma omp task shared(b) final(n < 6)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

static void taskwait_waits_for_children(void) {
#pragma omp parallel
#pragma omp single
  CHECK(fibonacci(18) == 2584);
}

static void scatter(atomic_int *leaves, int depth) {
  if (depth == 0) ++*leaves;
  for (int child = 0; depth > 0 && child < 2; child++) {
#pragma omp task
    scatter(leaves, depth - 1);
  }
}

static void groups_and_barriers_wait_for_descendants(void) {
  atomic_int at_barrier = 0, at_end = 0;
#pragma omp parallel
  {
    atomic_int own = 0;
#pragma omp taskgroup
    scatter(&own, 3);
    CHECK(own == 8);
    scatter(&at_barrier, 3);
#pragma omp barrier
    CHECK(at_barrier == 8 * omp_get_num_threads());
#pragma omp masked
    scatter(&at_end, 8);
  }
  CHECK(at_end == 256);
}

// The second thread has reached the region's end, and gone to sleep, before there is a task.
static void a_thread_at_the_end_comes_back_for_tasks(void) {
  atomic_int ran = 0;
#pragma omp parallel num_threads(2)
#pragma omp masked
  {
    usleep(20000);
#pragma omp task
    ran = 1;
    await(&ran, 1);
  }
}

static void dependences_order_readers_and_writers(void) {
  enum { CELLS = 7, STEPS = 3000 };
  unsigned cell[CELLS] = {1}, serial[CELLS] = {1};
  for (int step = 0; step < STEPS; step++) serial[step * 3 % CELLS] += serial[step % 5] * 31 + step;
#pragma omp parallel
#pragma omp single
  for (int step = 0; step < STEPS; step++) {
#pragma omp task depend(in : cell[step % 5]) depend(inout : cell[step * 3 % CELLS]) if (step % 97)
    cell[step * 3 % CELLS] += cell[step % 5] * 31 + step;
  }
  CHECK(memcmp(cell, serial, sizeof cell) == 0);
}

// The first task cannot start before the last has run, so the set must not be run in order.
static void a_mutex_set_excludes_in_any_order(void) {
  int a = 0, b = 0, gate = 0;
  omp_event_handle_t opened;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(out : gate) detach(opened)
    gate = 1;
    for (int i = 0; i < 200; i++) {
#pragma omp task depend(mutexinoutset : a, b) depend(in : gate)
      a++, b++;
    }
#pragma omp task depend(mutexinoutset : b)
    b++, omp_fulfill_event(opened);
#pragma omp taskwait depend(in : a, b)
    CHECK(a == 200 && b == 201);
  }
}

static void *fulfil_later(void *event) {
  usleep(20000);
  omp_fulfill_event((omp_event_handle_t)event);
  return NULL;
}

static void any_thread_can_fulfil_an_event(void) {
  pthread_t outsider;
  int order = 0;
#pragma omp parallel
#pragma omp single
  {
    omp_event_handle_t event;
#pragma omp task depend(out : order) detach(event)
    order = 1, pthread_create(&outsider, NULL, fulfil_later, (void *)event);
#pragma omp task depend(inout : order)
    order *= 2;
  }
  pthread_join(outsider, NULL);
  CHECK(order == 2);
}

// Each task needs the lock that its creator holds, so running any at once would deadlock.
static void tasks_made_under_a_lock_are_deferred(void) {
  omp_lock_t lock;
  int ran = 0;
  omp_init_lock(&lock);
  for (int in_region = 0; in_region < 2; in_region++) {
#pragma omp parallel if (in_region)
#pragma omp masked
    {
      omp_set_lock(&lock);
      for (int i = 0; i < 3000; i++) {
#pragma omp task
        omp_set_lock(&lock), ran++, omp_unset_lock(&lock);
#pragma omp taskyield
      }
      omp_unset_lock(&lock);
    }
  }
  CHECK(ran == 6000);
}

static atomic_long links_run;

// Each link makes the next and ends. Some leave a second task behind, and some wait for a short
// chain of their own, so that threads ask about ancestors while others prune them.
static void link_of_chain(int left, atomic_int *ends) {
  links_run++;
  if (left == 0) return (void)++*ends;
  if (left % 7 == 0) {
#pragma omp task
    sched_yield();
  }
  if (left % 1500 == 0) {
    atomic_int inner = 0;
#pragma omp taskgroup
    link_of_chain(600, &inner);
    CHECK(inner == 1);
  }
#pragma omp task
  link_of_chain(left - 1, ends);
}

static void groups_and_barriers_wait_for_long_chains(void) {
  atomic_int ends = 0;
#pragma omp parallel
  {
    int has_chains = omp_get_thread_num() < 4, chains = omp_get_num_threads();
    if (has_chains) {
      atomic_int own = 0;
#pragma omp taskgroup
      link_of_chain(3100, &own);
      CHECK(own == 1);
      link_of_chain(3100, &ends);
    }
#pragma omp barrier
    CHECK(ends == (chains < 4 ? chains : 4));
  }
  CHECK(links_run == 2 * ends * (3101 + 2 * 601));
}

// The producer has more children than its window, and none can run until it has made them all.
static void throttling_gives_way_to_a_program_that_needs_it(void) {
  int chain = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t start;
#pragma omp task depend(out : chain) detach(start)
    chain = 1;
    for (int i = 0; i < 3000; i++) {
#pragma omp task depend(inout : chain)
      chain++;
    }
    omp_fulfill_event(start);
  }
  CHECK(chain == 3001);
}

static void task_reductions_and_taskloops_add_up(void) {
  long sum = 0, looped = 0, last = 0;
#pragma omp parallel reduction(task, + : looped)
#pragma omp single
  {
#pragma omp taskgroup task_reduction(+ : sum)
    for (int i = 0; i < 500; i++) {
#pragma omp task in_reduction(+ : sum)
      sum += i;
    }
#pragma omp taskloop in_reduction(+ : looped) lastprivate(last) grainsize(7)
    for (long i = 1000; i > 0; i -= 2) looped += i, last = i;
  }
  CHECK(sum == 124750 && looped == 250500 && last == 2);
}

#define SPAWN_WITH_BYTES(size)                                                                     \
  {                                                                                                \
    char data[size];                                                                               \
    memset(data, round, size);                                                                     \
    _Pragma("omp task firstprivate(data)") {                                                       \
      for (int i = 0; i < size; i++) CHECK(data[i] == (char)round);                                \
      done++;                                                                                      \
    }                                                                                              \
  }

// The sizes lie on both sides of those of the runtime's blocks.
static void tasks_keep_data_of_any_size(void) {
  atomic_int done = 0;
#pragma omp parallel
#pragma omp single
  for (int round = 0; round < 500; round++) {
    SPAWN_WITH_BYTES(8) SPAWN_WITH_BYTES(256) SPAWN_WITH_BYTES(320) SPAWN_WITH_BYTES(1792)
    SPAWN_WITH_BYTES(1856) SPAWN_WITH_BYTES(7936) SPAWN_WITH_BYTES(8000)
  }
  CHECK(done == 7 * 500);
}

// Calls `innermost` inside this many undeferred tasks, none of which uses the runtime before then.
static void undeferred(int depth, void (*innermost)(void)) {
  if (depth == 0) return innermost();
  int threads = omp_get_max_threads();
#pragma omp task if (0)
  undeferred(depth - 1, innermost);
  CHECK(omp_get_max_threads() == threads && !omp_in_final());
}

static atomic_int may_end, ended;

static void change_a_control(void) { omp_set_num_threads(omp_get_max_threads() + 1); }

static void lead_a_region(void) {
  int level = omp_get_level();
#pragma omp parallel num_threads(2)
  CHECK(omp_get_level() == level + 1);
}

static void spawn_a_final_task(void) {
#pragma omp task if (0) final(1)
#pragma omp task
  CHECK(omp_in_final());
}

static void await_own_children(void) {
  int value = 0;
#pragma omp task shared(value) depend(out : value)
  value = 1;
#pragma omp task shared(value) depend(inout : value)
  value *= 2;
#pragma omp taskwait
  CHECK(value == 2);
}

static void leave_a_child_behind(void) {
  // Under a lock, even a team of one defers it.
#pragma omp critical
#pragma omp task
  await(&may_end, 1), ended++;
}

static void an_undeferred_task_is_a_task_of_its_own(void) {
#pragma omp parallel
#pragma omp single
  for (int depth = 1; depth <= 4; depth++) {
    undeferred(depth, change_a_control);
    undeferred(depth, lead_a_region);
    undeferred(depth, spawn_a_final_task);
    undeferred(depth, await_own_children);
    may_end = ended = 0;
#pragma omp taskgroup
    {
      undeferred(depth, leave_a_child_behind);
      // That one is a grandchild, or further down.
#pragma omp taskwait
      may_end = 1;
    }
    CHECK(ended == 1);
    may_end = 0;
    leave_a_child_behind();
    // That one is a sibling.
#pragma omp task if (0)
    {
#pragma omp taskwait
    }
    may_end = 1;
#pragma omp taskwait
    CHECK(ended == 2);
  }
}

int main(int argc, char **argv) {
  CASE(taskwait_waits_for_children);
  CASE(groups_and_barriers_wait_for_descendants);
  CASE(a_thread_at_the_end_comes_back_for_tasks);
  CASE(dependences_order_readers_and_writers);
  CASE(a_mutex_set_excludes_in_any_order);
  CASE(any_thread_can_fulfil_an_event);
  CASE(tasks_made_under_a_lock_are_deferred);
  CASE(groups_and_barriers_wait_for_long_chains);
  CASE(throttling_gives_way_to_a_program_that_needs_it);
  CASE(an_undeferred_task_is_a_task_of_its_own);
  CASE(tasks_keep_data_of_any_size);
  CASE(task_reductions_and_taskloops_add_up);
}
