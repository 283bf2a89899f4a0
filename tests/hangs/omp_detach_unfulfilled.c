// build: clang-19 -g -O1 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// system: named:*
// cause: The error path of a detached task never calls omp_fulfill_event, so the taskwait cannot
//   end although no task is running.
#include <omp.h>
#include <stdio.h>

__attribute__((noinline)) int start_transfer(int bytes, omp_event_handle_t finished) {
  if (bytes == 0) return -1;
  omp_fulfill_event(finished);
  return 0;
}

int main(int argc, char **argv) {
  int status = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t finished;
#pragma omp task detach(finished) shared(status)
    status = start_transfer(argc - 1, finished);
#pragma omp taskwait // STUCK
    printf("status %d\n", status);
  }
}
