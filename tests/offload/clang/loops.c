// Dynamic and guided loops in each position that is a danger to LLVM 19's device library. An
// argument picks one test.
#include <assert.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Unoptimised code calls `malloc` for each iteration of a distributed loop.
#ifdef __OPTIMIZE__
enum { MANY = 1 << 19, FEW = 500 };
#else
enum { MANY = 1 << 14, FEW = 100 };
#endif

static int *runs, never;

static void expect(int length, int times) {
  for (int i = 0; i < MANY; i++) assert(runs[i] == (i < length ? times : 0));
}

// Each thread keeps the loop's state on the heap.
static void many(void) {
#pragma omp target teams distribute parallel for schedule(dynamic, 2) map(runs[ : MANY])
  for (int i = 0; i < MANY; i++) runs[i]++;
#pragma omp target teams distribute parallel for schedule(guided) num_teams(3000) map(runs[ : MANY])
  for (int i = 0; i < MANY; i++) runs[i]++;
  expect(MANY, 2);
}

static void reducing(void) {
  long sum = 0;
#pragma omp target teams distribute parallel for schedule(dynamic) reduction(+ : sum)
  for (int i = 0; i < 100 * FEW; i++) sum += i;
  assert(sum == 100L * FEW * (100 * FEW - 1) / 2);
}

// The threads reach the loop at different times.
static void late(void) {
#pragma omp target parallel map(runs[ : FEW])
  {
    for (volatile int delay = 0; delay < 200 * omp_get_thread_num(); delay++) {}
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < FEW; i++) runs[i]++;
#pragma omp barrier
#pragma omp for schedule(guided, 3)
    for (int i = 0; i < FEW; i++) runs[i]++;
  }
  expect(FEW, 2);
}

// A region has fewer threads than its block.
static void partial(void) {
#pragma omp target map(runs[ : FEW])
  {
#pragma omp parallel for schedule(dynamic) num_threads(5)
    for (int i = 0; i < FEW; i++) runs[i]++;
#pragma omp parallel for schedule(guided)
    for (int i = 0; i < FEW; i++) runs[i]++;
  }
  expect(FEW, 2);
}

// The threads meet different numbers of loops.
static void nested(void) {
#pragma omp target parallel for map(runs[ : FEW])
  for (int row = 0; row < 5; row++) {
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < FEW / 5; i++) runs[FEW / 5 * row + i]++;
  }
  expect(FEW, 1);
}

// Printing keeps the kernel generic. The main thread must see what the loop has done.
static void generic(void) {
#pragma omp target teams distribute map(runs[ : FEW])
  for (int row = 0; row < 5; row++) {
    int *own = runs + FEW / 5 * row;
    if (never) printf("%d\n", row);
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < FEW / 5; i++) own[i]++;
    for (int i = 0; i < FEW / 5; i++) own[i] *= 3;
  }
  expect(FEW, 3);
}

// The loop is in a function of its own, and ends with a barrier.
__attribute__((noinline)) static void count(int *counts) {
#pragma omp for schedule(guided)
  for (int i = 0; i < FEW; i++) counts[i]++;
}

static void orphaned(void) {
#pragma omp target parallel map(runs[ : FEW])
  {
    count(runs);
#pragma omp single
    for (int i = 0; i < FEW; i++) runs[i] *= 3;
  }
  expect(FEW, 3);
}

int main(int words, char **arguments) {
#define TEST(name) \
  if (words == 1 || !strcmp(arguments[1], #name)) runs = calloc(MANY, sizeof *runs), name();
  never = words > 2;
  TEST(many) TEST(reducing) TEST(late) TEST(partial) TEST(nested) TEST(generic) TEST(orphaned)
}
