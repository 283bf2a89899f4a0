// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: named:self-deadlock
// cause: A signal arrives inside malloc, and its handler allocates. The lock is only taken once
//   there has been a second thread.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile block;

static void *nothing(void *arg) { return arg; }

static void on_tick(int number) {
  free(block = malloc(5000)); // STUCK
}

int main(void) {
  pthread_t t;
  pthread_create(&t, NULL, nothing, NULL);
  pthread_join(t, NULL);
  signal(SIGALRM, on_tick);
  ualarm(100, 100);
  for (;;) free(block = malloc(5000));
}
