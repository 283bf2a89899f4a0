// Times one row: `BINARY ROW SECONDS`. With no arguments, lists the rows. The row `all` prints each
// row's time and name at once, for programs that are slow to start.
//
// It warms up, and prints the file of the runtime that it runs on. Then, for each line of input, it
// prints the nanoseconds that an operation takes. So copies can be measured at once, or in turn.
#define _GNU_SOURCE
#include "harness.h"

#include <dlfcn.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// A batch takes at least this part of the time, which hides the cost of starting it.
static const double BATCH_SHARE = 0.1;

void check(bool is_right, const char *what) {
  if (is_right) return;
  fprintf(stderr, "wrong result: %s\n", what);
  _Exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// Moves each thread of the team to the next core, and leaves it free to move again. The kernel may
// start or wake two threads on one core, and take longer than a timing lasts to part them. A
// runtime that spins without yielding would meanwhile need a time slice for each construct.
static void spread_threads(void) {
#ifdef USES_HOST_TEAM
#pragma omp parallel
  {
    cpu_set_t allowed, own;
    check(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "a thread has no affinity");
    int skipped = omp_get_thread_num() % CPU_COUNT(&allowed), cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || skipped-- > 0) cpu++;
    CPU_ZERO(&own);
    CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
#pragma omp barrier
    sched_setaffinity(0, sizeof allowed, &allowed);
  }
#endif
}

// Returns how many rounds make a batch. It goes on for half the time in any case, so that one slow
// batch does not settle the matter.
static long warm_up(const struct row *row, double seconds) {
  spread_threads();
  long rounds = 1;
  for (double began = now();;) {
    double start = now();
    row->run(rounds);
    if (now() - start < seconds * BATCH_SHARE)
      rounds *= 2;
    else if (now() - began > seconds / 2)
      return rounds;
  }
}

static double nanoseconds_per_operation(const struct row *row, long rounds, double seconds) {
  long operations = 0;
  double start = now();
  while (now() - start < seconds) operations += row->run(rounds);
  return (now() - start) * 1e9 / operations;
}

int main(int argc, char **argv) {
  const struct row *row = rows;
  if (argc != 3) {
    for (; row->name; row++) puts(row->name);
    return 0;
  }
  if (strcmp(argv[1], "all") == 0) {
    for (double seconds = atof(argv[2]); row->name; row++)
      printf("%f %s\n", nanoseconds_per_operation(row, warm_up(row, seconds), seconds), row->name);
    return 0;
  }
  while (row->name && strcmp(row->name, argv[1]) != 0) row++;
  if (!row->name) return fprintf(stderr, "there is no row called %s\n", argv[1]), 2;

  double seconds = atof(argv[2]);
  long rounds = warm_up(row, seconds);
  Dl_info runtime;
  check(dladdr(dlsym(RTLD_DEFAULT, "omp_get_thread_num"), &runtime), "no runtime is loaded");
  puts(runtime.dli_fname);
  while (fflush(stdout) == 0 && getchar() == '\n') {
    spread_threads(); // It also wakes the threads that fell asleep meanwhile.
    row->run(1);
    printf("%f\n", nanoseconds_per_operation(row, rounds, seconds));
  }
}
