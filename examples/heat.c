// Heat spreading along a rod. Each time step is a short parallel loop, so the time that the
// runtime takes to start and end a region shows in the total.
#include <omp.h>
#include <stdio.h>

enum { POINTS = 1000, STEPS = 200000 };

int main(void) {
  static double rod[2][POINTS] = {{100}, {100}}; // The left end is held at 100 degrees.
  double start = omp_get_wtime();
  for (int step = 0; step < STEPS; step++) {
    const double *old = rod[step % 2];
    double *new = rod[1 - step % 2];
#pragma omp parallel for simd
    for (int i = 1; i < POINTS - 1; i++) new[i] = (old[i - 1] + 2 * old[i] + old[i + 1]) / 4;
  }
  printf("the middle is at %.6f degrees after %d steps, on %d threads, in %.3f s\n",
         rod[STEPS % 2][POINTS / 2], STEPS, omp_get_max_threads(), omp_get_wtime() - start);
}
