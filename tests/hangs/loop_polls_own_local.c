// build: gcc -g -O0 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:endless-poll
// says: `ready`
// cause: The thread that was given the address of main's flag has ended without setting it.
#include <pthread.h>

static void *prepare(void *ready) { return ready; }

int main(void) {
  volatile int ready = 0;
  pthread_t helper;
  pthread_create(&helper, NULL, prepare, (void *)&ready);
  while (!ready) {} // STUCK
}
