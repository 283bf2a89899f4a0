// What offloading costs. Build it with -fopenacc or with -fopenmp.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

#define PRAGMA(text) _Pragma(#text)
#ifdef _OPENACC
#include <openacc.h>
#define LOOP(...) PRAGMA(acc parallel loop __VA_ARGS__)
#define DATA(...) PRAGMA(acc data __VA_ARGS__)
#define COPY(...) copy(__VA_ARGS__)
#define PRESENT(...) present(__VA_ARGS__)
#define ON_HOST() acc_on_device(acc_device_host)
#else
#include <omp.h>
#define LOOP(...) PRAGMA(omp target teams distribute parallel for simd __VA_ARGS__)
#define DATA(...) PRAGMA(omp target data __VA_ARGS__)
#define COPY(...) map(tofrom : __VA_ARGS__)
#define PRESENT(...) map(alloc : __VA_ARGS__)
#define ON_HOST() omp_is_initial_device()
#endif

enum { TINY = 256, SIDE = 2048, CELLS = SIDE * SIDE, SWEEPS = 50, LARGE = 128 << 20 };

static long tiny_region(long rounds) {
  int counts[TINY] = {0};
  DATA(COPY(counts))
  for (long round = 0; round < rounds; round++) {
    LOOP(PRESENT(counts))
    for (int i = 0; i < TINY; i++) counts[i] += 1;
  }
  check(counts[0] == rounds && counts[TINY - 1] == rounds, "a region was lost");
  return rounds;
}

static long tiny_region_with_copies(long rounds) {
  int counts[TINY] = {0};
  for (long round = 0; round < rounds; round++) {
    LOOP(COPY(counts))
    for (int i = 0; i < TINY; i++) counts[i] += !ON_HOST();
  }
  check(counts[0] == rounds && counts[TINY - 1] == rounds, "the regions did not run on a device");
  return rounds;
}

static void sweep(const double *restrict from, double *restrict to) {
  LOOP(collapse(2) PRESENT(from[:CELLS], to[:CELLS]))
  for (int y = 1; y < SIDE - 1; y++)
    for (int x = 1; x < SIDE - 1; x++) {
      const double *at = from + y * SIDE + x;
      to[y * SIDE + x] = (at[-1] + at[1] + at[-SIDE] + at[SIDE]) / 4;
    }
}

// The time of a sweep includes its share of one copy of the grids in each direction.
static long jacobi(long rounds) {
  static double *a, *b;
  if (!a) a = malloc(2 * CELLS * sizeof *a), b = a + CELLS;
  memset(a, 0, 2 * CELLS * sizeof *a);
  for (int x = 0; x < SIDE; x++) a[x] = b[x] = 1;
  DATA(COPY(a[:CELLS], b[:CELLS]))
  for (long round = 0; round < rounds * SWEEPS; round++) sweep(a, b), sweep(b, a);
  check(a[SIDE + SIDE / 2] > 0.8 && a[SIDE + SIDE / 2] < 1, "the heat did not spread");
  return 2 * rounds * SWEEPS;
}

static long large_copies(long rounds) {
  static char *bytes;
  if (!bytes) bytes = memset(malloc(LARGE), 1, LARGE);
  char *data = bytes, before = data[LARGE - 1];
  for (long round = 0; round < rounds; round++) {
    LOOP(COPY(data[:LARGE]))
    for (int i = 0; i < TINY; i++) data[LARGE - 1 - i] += 1;
  }
  check(data[LARGE - 1] == (char)(before + rounds), "the data did not come back");
  return rounds;
}

// The floor: an empty kernel, straight through the driver, in the context that the rows above left.
static long bare_launch(long rounds) {
  static const char ptx[] =
      ".version 6.0\n.target sm_50\n.address_size 64\n.entry empty() { ret; }";
  static int (*launch)(void *, int, int, int, int, int, int, int, void *, void *, void *);
  static int (*synchronise)(void *);
  static void *kernel;
  if (!kernel) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY), *module;
    check(driver, "there is no CUDA driver");
    int (*load)(void **, const char *) = dlsym(driver, "cuModuleLoadData");
    int (*find)(void **, void *, const char *) = dlsym(driver, "cuModuleGetFunction");
    launch = dlsym(driver, "cuLaunchKernel");
    synchronise = dlsym(driver, "cuStreamSynchronize");
    check(!load(&module, ptx) && !find(&kernel, module, "empty"), "the kernel did not load");
  }
  for (long round = 0; round < rounds; round++)
    check(!launch(kernel, 1, 1, 1, 32, 1, 1, 0, 0, 0, 0) && !synchronise(0), "a launch failed");
  return rounds;
}

// A long row comes first, to bring the GPU's clocks up.
const struct row rows[] = {
    {"Jacobi, 2048 x 2048", jacobi},
    {"tiny region", tiny_region},
    {"tiny region, 1 KB copied", tiny_region_with_copies},
    {"128 MB there and back", large_copies},
    {"bare CUDA launch", bare_launch},
    {0},
};
