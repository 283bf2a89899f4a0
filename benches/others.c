// Constructs and habits that programs have beyond those of overheads.c. README.md says what counts
// as one operation of each row.
#include <omp.h>

#include "harness.h"

enum { SHORT_LOOP = 64, GRID = 128, LOCKS = 64, LARGE_DATA = 128, GROUP = 16 };

// A step is a multiplication and an addition that wait for each other, which take four cycles.
enum { STEPS_OF_WORK = 72, TREE_DEPTH = 6, INNER_TASKS = 2 };

static long short_loop(long rounds) {
  long total = 0;
  for (long round = 0; round < rounds; round++) {
#pragma omp parallel for schedule(dynamic) reduction(+ : total)
    for (int i = 0; i < SHORT_LOOP; i++) total += opaque(1);
  }
  check(total == rounds * SHORT_LOOP, "each iteration runs once");
  return rounds;
}

static long static_loop(long rounds) {
  long total = 0;
#pragma omp parallel reduction(+ : total)
  for (long round = 0; round < rounds; round++) {
#pragma omp for
    for (int i = 0; i < SHORT_LOOP; i++) total += opaque(1);
  }
  check(total == rounds * SHORT_LOOP, "each iteration runs once");
  return rounds;
}

static long monotonic(long rounds) {
  long total = 0;
#pragma omp parallel for schedule(monotonic : dynamic) reduction(+ : total)
  for (long i = 0; i < rounds; i++) total += opaque(1);
  check(total == rounds, "each iteration runs once");
  return rounds;
}

static long sections(long rounds) {
  long total = 0;
#pragma omp parallel reduction(+ : total)
  for (long round = 0; round < rounds; round++) {
#pragma omp sections
    {
      total += opaque(1);
#pragma omp section
      total += opaque(2);
    }
  }
  check(total == 3 * rounds, "each section runs once");
  return rounds;
}

static long doacross(long rounds) {
  static long grid[GRID][GRID];
  for (long round = 0; round < rounds; round++) {
#pragma omp parallel for ordered(2) schedule(static, 1)
    for (int i = 1; i < GRID; i++) {
      for (int j = 1; j < GRID; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
        grid[i][j] = (grid[i - 1][j] + grid[i][j - 1]) / 2 + 1 + (i == 1 ? round : 0);
#pragma omp ordered depend(source)
      }
    }
    for (int i = 2; i < GRID; i++)
      check(grid[i][i] == (grid[i - 1][i] + grid[i][i - 1]) / 2 + 1, "cells wait for neighbours");
  }
  return rounds * (GRID - 1) * (GRID - 1);
}

static long locks(long rounds) {
  static struct { _Alignas(128) omp_lock_t lock; long count; } bins[LOCKS];
  for (int bin = 0; bin < LOCKS; bin++) omp_init_lock(&bins[bin].lock), bins[bin].count = 0;
#pragma omp parallel for
  for (long round = 0; round < rounds; round++) {
    int bin = (round * 0x9E3779B97F4A7C15ul >> 32) % LOCKS;
    omp_set_lock(&bins[bin].lock);
    bins[bin].count++;
    omp_unset_lock(&bins[bin].lock);
  }
  long total = 0;
  for (int bin = 0; bin < LOCKS; bin++) omp_destroy_lock(&bins[bin].lock), total += bins[bin].count;
  check(total == rounds, "a lock excludes other threads");
  return rounds;
}

static long serial_region(long rounds) {
  long total = 0;
  for (long round = 0; round < rounds; round++) {
#pragma omp parallel if (opaque(0))
    total++;
  }
  check(total == rounds, "the region has one thread");
  return rounds;
}

static long nested(long rounds) {
  long total = 0;
#pragma omp parallel for reduction(+ : total)
  for (long round = 0; round < rounds; round++) {
#pragma omp parallel
    total++;
  }
  check(total == rounds, "an inner region has one thread");
  return rounds;
}

static long taskloop(long rounds) {
  long total = 0;
#pragma omp parallel
#pragma omp single
  for (long round = 0; round < rounds; round++) {
#pragma omp taskloop num_tasks(GROUP) reduction(+ : total)
    for (int i = 0; i < SHORT_LOOP; i++) total += opaque(1);
  }
  check(total == rounds * SHORT_LOOP, "each iteration runs once");
  return rounds;
}

static long taskgroup(long rounds) {
  long total = 0;
#pragma omp parallel reduction(+ : total)
  for (long round = 0; round < rounds; round++) {
    long done = 0;
#pragma omp taskgroup
    {
#pragma omp task shared(done)
      done = 1;
    }
    total += done;
  }
  check(total == rounds * omp_get_max_threads(), "a group waits for its task");
  return total;
}

static long task_data(long rounds) {
  long data[LARGE_DATA] = {0};
#pragma omp parallel
#pragma omp single
  for (long round = 0; round < rounds; round++) {
    data[round % LARGE_DATA] = round;
#pragma omp task firstprivate(data)
    check(data[round % LARGE_DATA] == round, "a task has its own copy");
  }
  return rounds;
}

static long task_chain(long rounds) {
  long count = 0;
#pragma omp parallel
#pragma omp single
  for (long round = 0; round < rounds; round++) {
#pragma omp task depend(inout : count)
    count += count == round;
  }
  check(count == rounds, "tasks run in the order of their dependences");
  return rounds;
}

// How many times this thread has called `work`.
static _Thread_local long works_done;

// About 0.1 microseconds at 3 GHz. The chain goes on from the thread's last one, so that the
// processor cannot overlap the work of two tasks.
static void work(void) {
  static _Thread_local unsigned long state;
  unsigned long value = state;
  for (int step = 0; step < STEPS_OF_WORK; step++) value = opaque(value * 1664525 + 1013904223);
  state = value;
  works_done++;
}

// Has every thread call `spawn` `rounds` times, each of which must lead to `works` calls of `work`.
static long on_every_thread(long rounds, void (*spawn)(void), long works) {
  long total = 0;
#pragma omp parallel reduction(+ : total)
  {
    works_done = 0;
#pragma omp barrier
    for (long round = 0; round < rounds; round++) spawn();
#pragma omp barrier
    total += works_done;
  }
  check(total == rounds * works * omp_get_max_threads(), "each task runs once");
  return rounds * works;
}

static void spawn_subtree(int depth) {
  if (depth == 0) return;
#pragma omp task
  {
    spawn_subtree(depth - 1);
    spawn_subtree(depth - 1);
    work();
  }
}

static void spawn_tree(void) { spawn_subtree(TREE_DEPTH); }

static void spawn_nested(void) {
#pragma omp task
  {
    for (int inner = 0; inner < INNER_TASKS; inner++) {
#pragma omp task
      work();
    }
#pragma omp taskwait
  }
}

static void spawn_undeferred(void) {
#pragma omp task if (opaque(0))
  work();
}

static long work_tree(long rounds) {
  return on_every_thread(rounds, spawn_tree, (1 << TREE_DEPTH) - 1);
}

static long work_nested(long rounds) { return on_every_thread(rounds, spawn_nested, INNER_TASKS); }
static long work_if0(long rounds) { return on_every_thread(rounds, spawn_undeferred, 1); }

const struct row rows[] = {
    {"short-loop", short_loop},
    {"static-loop", static_loop},
    {"monotonic", monotonic},
    {"sections", sections},
    {"doacross", doacross},
    {"locks", locks},
    {"serial-region", serial_region},
    {"nested", nested},
    {"taskloop", taskloop},
    {"taskgroup", taskgroup},
    {"task-data", task_data},
    {"task-chain", task_chain},
    {"task-work-tree", work_tree},
    {"task-work-nested", work_nested},
    {"task-work-if0", work_if0},
    {0},
};
