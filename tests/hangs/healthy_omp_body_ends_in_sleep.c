// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: env OMP_WAIT_POLICY=passive $OUT
// expect: outlasts
// system: outlasts
// cause: Not a hang: a worker sleeps in a tail call, so none of the user's code is on its stack.
#include <omp.h>
#include <unistd.h>

int main(void) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) sleep(3);
}
