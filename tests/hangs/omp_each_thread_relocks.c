// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// says: which it already holds; the same in threads 1-3$
// cause: Each of four threads takes its own cell's lock twice, which is one mistake.
#include <omp.h>

static omp_lock_t cell[4];

int main(void) {
  for (int i = 0; i < 4; i++) omp_init_lock(&cell[i]);
#pragma omp parallel num_threads(4)
  {
    omp_set_lock(&cell[omp_get_thread_num()]);
#pragma omp barrier
    omp_set_lock(&cell[omp_get_thread_num()]); // STUCK
    __builtin_trap();
  }
}
