// Memory stays flat however long the program runs. `memory MILLIONS STRIDE` prints each case's
// growth in KiB. One region in STRIDE has more than one thread, which is slow on a busy machine.
#include "check.h"

#include <pthread.h>

static long rounds, stride;
static char cells[1 << 20];

static void regions(void) {
  for (long round = 0; round < rounds; round++) {
#pragma omp parallel num_threads(round % 4096 ? 1 + (round % stride == 0) : 3)
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < 2; i++) cells[i * 4096]++;
  }
}

static void *lead_a_region(void *unused) {
#pragma omp parallel num_threads(2)
#pragma omp task
  cells[omp_get_thread_num() * 4096]++;
  return unused;
}

// A thread costs as much as a thousand regions.
static void short_lived_threads(void) {
  for (long round = 0; round < rounds / 1000; round++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, lead_a_region, NULL) == 0);
    pthread_join(thread, NULL);
  }
}

static void independent_tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
  for (long round = 0; round < rounds; round++) {
#pragma omp task
    cells[omp_get_thread_num() * 4096]++;
  }
}

// A chain, readers of one address, and a new address for each task.
static void dependent_tasks(void) {
  long chain = 0, constant = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (long round = 0; round < rounds; round++) {
#pragma omp task depend(inout : chain) depend(in : constant) depend(out : *(cells + round))
    chain += 1 + constant;
  }
  CHECK(chain == rounds);
}

static void measure(const char *name, void run(void), long all_rounds) {
  rounds = 10000;
  run();
  long before = status_of("VmHWM:");
  rounds = all_rounds;
  run();
  printf("%s %ld\n", name, status_of("VmHWM:") - before);
}

int main(int argc, char **argv) {
  CHECK(argc == 3 && (stride = atol(argv[2])) > 0);
  long all_rounds = atol(argv[1]) * 1000000;
  measure("regions", regions, all_rounds);
  measure("short-lived-threads", short_lived_threads, all_rounds);
  measure("independent-tasks", independent_tasks, all_rounds);
  measure("dependent-tasks", dependent_tasks, all_rounds);
}
