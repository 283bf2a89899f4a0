// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: inside one initialisation, a thread waits for another that a busy thread runs.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_once_t outer = PTHREAD_ONCE_INIT, inner = PTHREAD_ONCE_INIT;
static pthread_barrier_t started;

static void slow(void) {
  pthread_barrier_wait(&started);
  for (int i = 0; i < 200; i++) usleep(10000);
}

static void *run_inner(void *arg) { return pthread_once(&inner, slow) ? NULL : arg; }

static void needs_inner(void) {
  pthread_barrier_wait(&started);
  if (pthread_once(&inner, slow)) exit(1);
}

int main(void) {
  pthread_t t;
  pthread_barrier_init(&started, NULL, 2);
  pthread_create(&t, NULL, run_inner, NULL);
  return pthread_once(&outer, needs_inner);
}
