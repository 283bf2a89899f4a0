// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:barrier-mismatch
// system: named:*
// cause: Thread 3 has no rows and skips the branch holding the barrier, so it waits at the end of
//   the region while the other three wait at the barrier.
#include <omp.h>
#include <stdio.h>

int rows[4] = {5, 5, 2, 0};
int done[4];

int main(void) {
#pragma omp parallel num_threads(4)
  {
    int me = omp_get_thread_num();
    if (rows[me] > 0) {
      done[me] = rows[me];
#pragma omp barrier // STUCK
      printf("%d sees %d\n", me, done[(me + 1) % 4]);
    }
  }
  return 0;
}
