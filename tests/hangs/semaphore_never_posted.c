// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: semaphore `results`
// cause: Two results are awaited and one is posted.
#include <semaphore.h>

static sem_t results;

int main(void) {
  sem_init(&results, 0, 1);
  for (int i = 0; i < 2; i++) sem_wait(&results); // STUCK
}
