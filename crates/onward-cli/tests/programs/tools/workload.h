// Every kind of construct, in active, serialised and nested regions.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

static void fail(int line, const char *condition) {
  dprintf(2, "line %d: %s\n", line, condition);
  _Exit(1);
}

static volatile int never;
static _Thread_local volatile int effect;

static void make_tasks(int depth) {
  for (int i = 0; i < 2; i++) {
#pragma omp task if (i)
    {
      if (depth) make_tasks(depth - 1);
#pragma omp parallel num_threads(2) if (depth == 2)
      effect++;
    }
  }
#pragma omp taskwait
}

static void share_work(void) {
  static int chain, sum;
#pragma omp for schedule(dynamic) ordered
  for (int i = 0; i < 4; i++) {
#pragma omp ordered
    effect++;
  }
#pragma omp for ordered(1) reduction(+ : sum)
  for (int i = 0; i < 4; i++) {
#pragma omp ordered depend(sink : i - 1)
    sum ^= i;
#pragma omp ordered depend(source)
  }
#pragma omp single nowait
  make_tasks(2);
#pragma omp sections
  {
#pragma omp section
    {
#pragma omp critical
      effect++;
    }
#pragma omp section
    {
#pragma omp taskloop num_tasks(2)
      for (int i = 0; i < 4; i++) effect++;
    }
  }
#pragma omp master
  {
    omp_nest_lock_t lock;
    omp_init_nest_lock(&lock);
    // Tasks that are made under a lock are deferred even in a team of one.
    omp_set_nest_lock(&lock);
    omp_set_nest_lock(&lock);
    for (int i = 0; i < 2; i++) {
#pragma omp task depend(inout : chain)
      effect++;
    }
    omp_unset_nest_lock(&lock);
    omp_unset_nest_lock(&lock);
    omp_destroy_nest_lock(&lock);
#pragma omp taskwait depend(in : chain)
#pragma omp flush
  }
#pragma omp barrier
#pragma omp single nowait
  effect++;
}

static void workload(void) {
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
  {
    share_work();
#pragma omp parallel if (never)
    {
#pragma omp parallel num_threads(1)
      share_work();
#pragma omp parallel num_threads(2)
      make_tasks(1);
    }
#pragma omp target
#pragma omp parallel num_threads(1)
    omp_get_level();
  }
#pragma omp parallel for schedule(dynamic) num_threads(2)
  for (int i = 0; i < 4; i++) effect++;
  // More teams than most machines have cores, so that threads take turns at them.
#pragma omp teams num_teams(5)
#pragma omp parallel num_threads(1)
  effect++;
}
