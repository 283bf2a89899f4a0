// Takes all the memory that the process may have, and then asks the runtime for the named
// construct.
#include "check.h"

#include <sys/resource.h>

static void exhaust_memory(void) {
  puts("no memory is left");
  setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
  static void *volatile taken;
  for (size_t size = 1 << 20; size; size -= size > 2048 ? size / 2 : 8)
    while ((taken = malloc(size))) {}
}

static void region(int threads) {
#pragma omp parallel num_threads(threads)
  sched_yield();
}

static void first_region(void) {
  exhaust_memory();
  region(2);
}

static void larger_team(void) {
  region(2);
  exhaust_memory();
  region(50);
}

static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp masked
  {
    char large[4096] = {0};
    exhaust_memory();
#pragma omp task firstprivate(large)
    puts(large);
  }
}

static void dependences(void) {
  static char cells[10000];
#pragma omp parallel num_threads(2)
#pragma omp masked
  for (int i = 0; i < (int)sizeof cells; i++) {
#pragma omp task depend(out : cells[i])
    cells[i]++;
    if (i == 0) exhaust_memory();
  }
}

int main(int argc, char **argv) {
  CASE(first_region);
  CASE(larger_team);
  CASE(tasks);
  CASE(dependences);
}
