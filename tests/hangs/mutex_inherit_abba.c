// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// cause: Two priority-inheriting mutexes are taken in opposite orders. The kernel refuses the
//   second wait, and glibc then sleeps on nothing.
#include <pthread.h>

static pthread_mutex_t pair[2];
static pthread_barrier_t both_hold_one;

static void *turn(void *arg) {
  pthread_mutex_lock(&pair[arg != NULL]);
  pthread_barrier_wait(&both_hold_one);
  pthread_mutex_lock(&pair[arg == NULL]); // STUCK
  return arg;
}

int main(void) {
  pthread_mutexattr_t inherit;
  pthread_mutexattr_init(&inherit);
  pthread_mutexattr_setprotocol(&inherit, PTHREAD_PRIO_INHERIT);
  for (int i = 0; i < 2; i++) pthread_mutex_init(&pair[i], &inherit);
  pthread_barrier_init(&both_hold_one, NULL, 2);
  pthread_t t;
  pthread_create(&t, NULL, turn, &t);
  turn(NULL);
}
