// Shows the choices in which the runtimes of GCC and LLVM differ, and one in which they agree.
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

static cpu_set_t all;

static void *ask(void *unused) {
  cpu_set_t own;
  sched_setaffinity(0, sizeof all, &all);
  omp_get_max_threads();
  sched_getaffinity(0, sizeof own, &own);
  printf("a thread that only asks is %s\n", CPU_EQUAL(&own, &all) ? "free" : "bound");
  return NULL;
}

int main(void) {
  sched_getaffinity(0, sizeof all, &all);
  omp_sched_t kind;
  int chunk;
  omp_get_schedule(&kind, &chunk);
  printf("schedule %d,%d\n", kind, chunk);
#pragma omp parallel num_threads(1)
  omp_display_affinity("level %L");
  pthread_t thread;
  pthread_create(&thread, NULL, ask, NULL);
  pthread_join(thread, NULL);
}
