// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// system: proved:no-waker
// says: at the barrier `step`
// cause: A barrier counts four threads, and the team has two. The wait is a tail call, so it seems
//   to be the runtime's.
#include <pthread.h>

static pthread_barrier_t step;

int main(void) {
  pthread_barrier_init(&step, NULL, 4);
#pragma omp parallel num_threads(2)
  pthread_barrier_wait(&step);
}
