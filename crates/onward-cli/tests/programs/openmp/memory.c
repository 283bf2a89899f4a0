// Memory stays flat however long the program runs. `memory MILLIONS` prints each case's growth in KiB.
#include "check.h"

static long rounds;
static char cells[1 << 20];

static void regions(void) {
  for (long round = 0; round < rounds; round++) {
#pragma omp parallel num_threads(round % 4096 ? 1 + (round % 16 == 0) : 3)
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < 2; i++) cells[i * 4096]++;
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
  long all_rounds = (argc > 1 ? atol(argv[1]) : 10) * 1000000;
  measure("regions", regions, all_rounds);
  measure("independent-tasks", independent_tasks, all_rounds);
  measure("dependent-tasks", dependent_tasks, all_rounds);
}
