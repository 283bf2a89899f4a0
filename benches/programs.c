// Whole programs, in which the runtime is only a part. One operation is one run, with its check.
#include <math.h>
#include <stdlib.h>

#include "harness.h"

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  check(memory, "out of memory");
  return memory;
}

// Conjugate gradient for Poisson's equation on an n by n grid, inside a border of zeros.

static double laplacian(const double *u, long at, long stride) {
  return 4 * u[at] - u[at - 1] - u[at + 1] - u[at - stride] - u[at + stride];
}

#define EACH_POINT(at)                                                                             \
  for (long row = 1; row <= n; row++)                                                              \
    for (long at = row * stride + 1; at <= row * stride + n; at++)

static void conjugate_gradient(long n, int steps) {
  long stride = n + 2, size = stride * stride;
  double *x = allocate(4 * size, sizeof *x), *r = x + size, *p = r + size, *q = p + size;
  double residual = n * n;
#pragma omp parallel for
  EACH_POINT(at) p[at] = r[at] = 1;
  for (int step = 0; step < steps; step++) {
    double curvature = 0, next = 0;
#pragma omp parallel for reduction(+ : curvature)
    EACH_POINT(at) curvature += p[at] * (q[at] = laplacian(p, at, stride));
    double length = residual / curvature;
#pragma omp parallel for reduction(+ : next)
    EACH_POINT(at) {
      x[at] += length * p[at];
      r[at] -= length * q[at];
      next += r[at] * r[at];
    }
    double turn = next / residual;
#pragma omp parallel for
    EACH_POINT(at) p[at] = r[at] + turn * p[at];
    residual = next;
  }
  double true_residual = 0;
  EACH_POINT(at) true_residual += pow(1 - laplacian(x, at, stride), 2);
  check(fabs(true_residual / residual - 1) < 1e-4, "the residual is that of the solution");
  free(x);
}

static void cg_small(void) { conjugate_gradient(32, 40); }
static void cg_large(void) { conjugate_gradient(512, 40); }

// The steps of Collatz's sequence from each start, which vary from 0 to 350.

enum { STARTS = 100000, ALL_STEPS = 10753840 };

static long collatz(long n) { return n % 2 ? 3 * n + 1 : n / 2; }

static void irregular(void) {
  long steps = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : steps)
  for (long start = 1; start <= STARTS; start++)
    for (long n = start; n != 1; n = collatz(n)) steps++;
  check(steps == ALL_STEPS, "the total of Collatz steps");
}

// The same in a hundred tasks, all made by one thread.
static void coarse(void) {
  enum { TASKS = 100, EACH = STARTS / TASKS };
  long total = 0;
#pragma omp parallel
#pragma omp single
  for (long first = 1; first <= STARTS; first += EACH) {
#pragma omp task
    {
      long steps = 0;
      for (long start = first; start < first + EACH; start++)
        for (long n = start; n != 1; n = collatz(n)) steps++;
#pragma omp atomic
      total += steps;
    }
  }
  check(total == ALL_STEPS, "the total of Collatz steps");
}

// N queens, with a task for every placement.

enum { QUEENS = 10, SOLUTIONS = 724 };

static long placements(unsigned columns, unsigned rising, unsigned falling) {
  if (columns == (1 << QUEENS) - 1) return 1;
  long found[QUEENS] = {0}, total = 0;
  for (int column = 0; column < QUEENS; column++) {
    unsigned bit = 1u << column;
    if ((columns | rising | falling) & bit) continue;
#pragma omp task shared(found)
    found[column] = placements(columns | bit, (rising | bit) << 1, (falling | bit) >> 1);
  }
#pragma omp taskwait
  for (int column = 0; column < QUEENS; column++) total += found[column];
  return total;
}

static void queens(void) {
#pragma omp parallel
#pragma omp single
  check(placements(0, 0, 0) == SOLUTIONS, "the number of solutions");
}

// Merge sort, with tasks down to single elements.

static void merge_sort(int *keys, int *spare, long count) {
  if (count < 2) return;
  long half = count / 2;
#pragma omp task
  merge_sort(keys, spare, half);
#pragma omp task
  merge_sort(keys + half, spare + half, count - half);
#pragma omp taskwait
  for (long to = 0, left = 0, right = half; to < count; to++) {
    bool take_left = right == count || (left < half && keys[left] <= keys[right]);
    spare[to] = keys[take_left ? left++ : right++];
  }
  for (long i = 0; i < count; i++) keys[i] = spare[i];
}

static void sort(void) {
  enum { COUNT = 1 << 16 };
  int *keys = allocate(2 * COUNT, sizeof *keys);
  // This generator has full period modulo a power of two, so the keys are a permutation.
  for (long i = 1; i < COUNT; i++) keys[i] = (keys[i - 1] * 1664525L + 1013904223) % COUNT;
#pragma omp parallel
#pragma omp single
  merge_sort(keys, keys + COUNT, COUNT);
  for (long i = 0; i < COUNT; i++) check(keys[i] == i, "the keys are in order");
  free(keys);
}

// Blocked Cholesky factorisation, with a task for each operation on a tile.

enum { TILES = 16, SIDE = 24 };
typedef double tile[SIDE][SIDE];

static double dot(const double *a, const double *b, int count) {
  double sum = 0;
  for (int k = 0; k < count; k++) sum += a[k] * b[k];
  return sum;
}

static void factor(tile a) {
  for (int i = 0; i < SIDE; i++) {
    for (int j = 0; j < i; j++) a[i][j] = (a[i][j] - dot(a[i], a[j], j)) / a[j][j];
    a[i][i] = sqrt(a[i][i] - dot(a[i], a[i], i));
  }
}

static void solve(tile a, tile diagonal) {
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++) a[i][j] = (a[i][j] - dot(a[i], diagonal[j], j)) / diagonal[j][j];
}

static void update(tile a, tile left, tile right) {
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++) a[i][j] -= dot(left[i], right[j], SIDE);
}

// The matrix has min(i, j) + 1 at (i, j), and so its factor is a triangle of ones.
static void cholesky(void) {
  static tile a[TILES][TILES];
  for (int i = 0; i < TILES * SIDE; i++)
    for (int j = 0; j <= i; j++) a[i / SIDE][j / SIDE][i % SIDE][j % SIDE] = j + 1;
#pragma omp parallel
#pragma omp single
  for (int k = 0; k < TILES; k++) {
#pragma omp task depend(inout : a[k][k])
    factor(a[k][k]);
    for (int i = k + 1; i < TILES; i++) {
#pragma omp task depend(in : a[k][k]) depend(inout : a[i][k])
      solve(a[i][k], a[k][k]);
    }
    for (int i = k + 1; i < TILES; i++) {
      for (int j = k + 1; j <= i; j++) {
#pragma omp task depend(in : a[i][k], a[j][k]) depend(inout : a[i][j])
        update(a[i][j], a[i][k], a[j][k]);
      }
    }
  }
  for (int i = 0; i < TILES * SIDE; i++)
    for (int j = 0; j <= i; j++)
      check(a[i / SIDE][j / SIDE][i % SIDE][j % SIDE] == 1, "the factor is all ones");
}

#define REPEATED(program)                                                                          \
  static long repeat_##program(long rounds) {                                                      \
    for (long round = 0; round < rounds; round++) program();                                       \
    return rounds;                                                                                 \
  }

REPEATED(cg_small)
REPEATED(cg_large)
REPEATED(irregular)
REPEATED(coarse)
REPEATED(queens)
REPEATED(sort)
REPEATED(cholesky)

const struct row rows[] = {
    {"cg-small", repeat_cg_small},
    {"cg-large", repeat_cg_large},
    {"irregular", repeat_irregular},
    {"task-coarse", repeat_coarse},
    {"task-queens", repeat_queens},
    {"task-sort", repeat_sort},
    {"task-cholesky", repeat_cholesky},
    {0},
};
