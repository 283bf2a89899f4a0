// Each kind of kernel on a GPU, and what it needs of the host. An argument picks one test.
#include <assert.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1 << 20 };

static void combined(void) {
  int *values = calloc(N, sizeof *values);
  for (int length = 1; length <= N; length *= 32) {
#pragma omp target teams distribute parallel for map(values[ : length])
    for (int i = 0; i < length; i++) values[i]++;
  }
  for (int i = 0; i < N; i++) assert(values[i] == 1 + (i < 32768) + (i < 1024) + (i < 32) + !i);
}

// A team's main thread prints, so the optimiser cannot have all of its threads run the region.
static void generic(void) {
  int rows[300][100], never = 0;
#pragma omp target teams distribute map(from : rows)
  for (int row = 0; row < 300; row++) {
    int start = 100 * row;
    if (never) printf("%d\n", row);
#pragma omp parallel for
    for (int column = 0; column < 100; column++) rows[row][column] = start + column;
  }
  for (int i = 0; i < 30000; i++) assert(rows[i / 100][i % 100] == i);
}

static void sizes(void) {
  int teams = 0, threads = 0, device = -1, on_host = 1, wanted = 200;
#pragma omp target teams num_teams(7) thread_limit(wanted) map(teams, threads)
#pragma omp parallel
  if (omp_get_team_num() == 6 && omp_get_thread_num() == 0)
    teams = omp_get_num_teams(), threads = omp_get_num_threads();
  assert(teams == 7 && threads > 1 && threads <= wanted);
  int devices = 0;
#pragma omp target map(device, on_host, devices)
  device = omp_get_device_num(), on_host = omp_is_initial_device(), devices = omp_get_num_devices();
  assert(device == 0 && !on_host && devices == omp_get_num_devices());
}

// The sizes fall on each side of the 1024 records that the teams share.
static void *reduce(void *scale) {
  static const int lengths[] = {1, 1000, 1024 * 64, 1025 * 64, 2048 * 64, N, 3 * N + 1};
  long factor = (long)scale;
  for (int round = 0; round < 28; round++) {
    long length = lengths[round % 7], sum = 5;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (long i = 0; i < length; i++) sum += factor * i;
    assert(sum == 5 + factor * length * (length - 1) / 2);
    // Larger records, and no `parallel`.
    int most = 0, teams = 1022 + round % 4;
    double half = 0, count = 0;
#pragma omp target teams distribute num_teams(teams) reduction(max : most) reduction(+ : half, count)
    for (int i = 0; i < 3000; i++) most = i > most ? i : most, half += 0.5, count++;
    assert(most == 2999 && half == 1500 && count == 3000);
  }
  return 0;
}

static void reductions(void) {
  pthread_t other;
  assert(!pthread_create(&other, 0, reduce, (void *)3));
  reduce((void *)1);
  pthread_join(other, 0);
}

static void deferred(void) {
  long sums[8] = {0};
#pragma omp parallel num_threads(3)
#pragma omp single
  for (int task = 0; task < 16; task++) {
    long *sum = &sums[task % 8];
#pragma omp target teams distribute parallel for map(sum[ : 1]) nowait depend(inout : sum[0])
    for (int i = 0; i < 1000; i++) {
#pragma omp atomic
      sum[0] += task;
    }
  }
  for (int i = 0; i < 8; i++) assert(sums[i] == 1000 * (2 * i + 8));
}

int table[3] = {1, 2, 3};
#pragma omp declare target to(table)

static void variables(void) {
  table[0] = 10, table[1] = 20;
#pragma omp target update to(table[1 : 1])
#pragma omp target
  table[2] += table[0] + table[1];
#pragma omp target update from(table)
  assert(table[0] == 1 && table[2] == 24);
}

static void shared_memory(void) {
  int reversed[64];
#pragma omp target parallel num_threads(64) ompx_dyn_cgroup_mem(sizeof reversed) map(from : reversed)
  {
    int *shared = llvm_omp_target_dynamic_shared_alloc(), own = omp_get_thread_num();
    shared[own] = own;
#pragma omp barrier
    reversed[own] = shared[63 - own];
  }
  for (int i = 0; i < 64; i++) assert(reversed[i] == 63 - i);
}

// The host's version of that region needs it to link, and is never run.
#ifndef __NVPTX__
void *llvm_omp_target_dynamic_shared_alloc(void) { abort(); }
#endif

int main(int count, char **arguments) {
#define TEST(name) if (count == 1 || !strcmp(arguments[1], #name)) name();
  TEST(combined) TEST(generic) TEST(sizes) TEST(reductions) TEST(deferred) TEST(variables)
  TEST(shared_memory)
}
