// build: clang-19 -g -O1 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: taskgroup
// cause: Nobody fulfils the event of a task in a taskgroup.
#include <omp.h>

int posted;

int main(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskgroup // STUCK
  {
    omp_event_handle_t arrived;
#pragma omp task detach(arrived) // STUCK
    posted++;
  } // STUCK
}
