// Five kernels, timed in microseconds. offload.cu is the same work in CUDA.
// Build it with -fopenacc, or with -fopenmp and perhaps -DSIMD=simd.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PRAGMA_(...) _Pragma(#__VA_ARGS__)
#define PRAGMA(...) PRAGMA_(__VA_ARGS__)
#ifndef SIMD
#define SIMD
#endif
#ifdef _OPENACC
#define DATA(...) PRAGMA(acc data copy(__VA_ARGS__))
#define LOOP(...) PRAGMA(acc parallel loop present(a[0:N], b[0:N], c[0:N]) __VA_ARGS__)
#else
#define DATA(...) PRAGMA(omp target data map(tofrom : __VA_ARGS__))
#define LOOP(...) PRAGMA(omp target teams distribute parallel for SIMD __VA_ARGS__)
#endif

enum { N = 1 << 25, SIDE = 4096, ROUNDS = 100 };

static void triad(double *a, double *b, double *c) {
  LOOP()
  for (int i = 0; i < N; i++) c[i] = a[i] + 3 * b[i];
}

static void dot(double *a, double *b, double *c) {
  double total = 0;
  LOOP(reduction(+ : total))
  for (int i = 0; i < N; i++) total += a[i] * b[i];
  if (total != 2.0 * N) abort();
}

static void sum(double *a, double *b, double *c) {
  double total = 0;
  LOOP(reduction(+ : total))
  for (int i = 0; i < N; i++) total += c[i];
  if (total != 7.0 * N) abort();
}

static void jacobi(double *a, double *b, double *c) {
  LOOP(collapse(2))
  for (int y = 1; y < SIDE - 1; y++)
    for (int x = 1; x < SIDE - 1; x++)
      c[y * SIDE + x] = (b[y * SIDE + x - 1] + b[y * SIDE + x + 1] + b[(y - 1) * SIDE + x] + b[(y + 1) * SIDE + x]) / 4;
}

static void tiny(double *a, double *b, double *c) {
  LOOP()
  for (int i = 0; i < 32; i++) c[i] = a[i];
}

static void measure(const char *name, void kernel(double *, double *, double *), double *a, double *b, double *c) {
  struct timespec start, end;
  kernel(a, b, c);
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int round = 0; round < ROUNDS; round++) kernel(a, b, c);
  clock_gettime(CLOCK_MONOTONIC, &end);
  printf("%s %.1f\n", name, ((end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3) / ROUNDS);
}

int main(void) {
  double *a = malloc(N * sizeof *a), *b = malloc(N * sizeof *b), *c = malloc(N * sizeof *c);
  for (int i = 0; i < N; i++) a[i] = 1, b[i] = 2, c[i] = 0;
  DATA(a[0:N], b[0:N], c[0:N]) {
    measure("triad", triad, a, b, c);
    measure("dot", dot, a, b, c);
    measure("sum", sum, a, b, c);
    measure("jacobi", jacobi, a, b, c);
    measure("tiny", tiny, a, b, c);
  }
  return c[0] != 1 || c[SIDE + 1] != 2 || c[N - 1] != 7;
}
