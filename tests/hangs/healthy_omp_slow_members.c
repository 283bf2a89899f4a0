// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: outlasts
// system: outlasts
// cause: Not a hang: in turn, a team waits for a sleeper at a barrier, in a nested team, at the
//   region's end, and between regions.
#include <omp.h>
#include <unistd.h>

int main(void) {
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(3)
  {
    int me = omp_get_thread_num();
    if (me == 1) usleep(800000);
#pragma omp barrier
#pragma omp parallel num_threads(2)
    if (me == 2 && omp_get_thread_num() == 1) usleep(800000);
#pragma omp barrier
    if (me == 1) usleep(800000);
  }
  usleep(800000);
}
