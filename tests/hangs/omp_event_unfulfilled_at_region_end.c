// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: detached task
// cause: Nobody fulfils the event of a task for which only the end of the region waits.
#include <omp.h>

int posted;

int main(void) {
#pragma omp parallel num_threads(3) // STUCK
  if (omp_get_thread_num() == 1) {
    omp_event_handle_t arrived;
#pragma omp task detach(arrived) // STUCK
    posted++;
  }
  return posted;
}
