// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: outlasts
// system: outlasts
// cause: Not a hang: three threads wait at a barrier for three seconds while the fourth works
//   through a much larger share.
#include <omp.h>
#include <stdio.h>

unsigned long bins[1024];

int main(void) {
#pragma omp parallel num_threads(4)
  {
    if (omp_get_thread_num() == 3) {
      unsigned long x = 1;
      for (double end = omp_get_wtime() + 3; omp_get_wtime() < end;)
        for (int i = 0; i < 1000000; i++) {
          x = x * 6364136223846793005UL + 1;
          bins[x >> 54]++;
        }
    }
#pragma omp barrier
    printf("%lu\n", bins[omp_get_thread_num()]);
  }
}
