// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:barrier-mismatch
// cause: Only the workers reach a barrier, and as it ends the region's body the compiler jumps to
//   it, which leaves no frame.
#include <omp.h>

int done[4];

int main(void) {
#pragma omp parallel num_threads(4)
  if (omp_get_thread_num() != 0) {
    done[omp_get_thread_num()] = 1;
#pragma omp barrier // STUCK
  }
}
