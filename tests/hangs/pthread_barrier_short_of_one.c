// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: threads 1-2 wait at the barrier `step`
// cause: The barrier counts three threads, and there are two.
#include <pthread.h>

static pthread_barrier_t step;

static void *work(void *arg) {
  pthread_barrier_wait(&step); // STUCK
  return arg;
}

int main(void) {
  pthread_t t[2];
  pthread_barrier_init(&step, NULL, 3);
  for (int i = 0; i < 2; i++) pthread_create(&t[i], NULL, work, NULL);
  return pthread_join(t[0], NULL);
}
