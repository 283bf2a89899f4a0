// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker|wait-cycle
// says: doacross
// cause: An iteration waits for an earlier one, which waits on a semaphore that only the later one
//   posts.
#include <semaphore.h>

static sem_t later;

int main(void) {
  sem_init(&later, 0, 0);
#pragma omp parallel for ordered(1) schedule(static, 1) num_threads(2)
  for (int i = 0; i < 2; i++) {
#pragma omp ordered depend(sink : i - 1) // STUCK
    if (i == 0) sem_wait(&later);
    else sem_post(&later);
#pragma omp ordered depend(source)
  }
}
