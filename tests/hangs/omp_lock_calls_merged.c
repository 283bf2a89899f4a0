// build: clang-19 -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// cause: Two branches take two locks in opposite orders. Clang makes one call of each pair, and
//   gives it no line.
#include <omp.h>

static omp_lock_t left, right;

int main(void) {
  omp_init_lock(&left);
  omp_init_lock(&right);
#pragma omp parallel num_threads(2)
  for (long i = 0; i < 1000000000; i++) {
    if (omp_get_thread_num() == 0) {
      omp_set_lock(&left);
      omp_set_lock(&right); // STUCK
    } else {
      omp_set_lock(&right);
      omp_set_lock(&left); // STUCK
    }
    omp_unset_lock(&left);
    omp_unset_lock(&right);
  }
}
