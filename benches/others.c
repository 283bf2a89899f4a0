// Constructs and habits that programs have beyond those of overheads.c. README.md says what counts
// as one operation of each row.
#include <omp.h>

#include "harness.h"

enum { SHORT_LOOP = 64, GRID = 128, LOCKS = 64, LARGE_DATA = 128, GROUP = 16 };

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
    {0},
};
