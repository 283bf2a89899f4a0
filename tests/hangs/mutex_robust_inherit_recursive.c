// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// cause: A ring of a robust, a priority-inheriting and a recursive mutex.
#include <pthread.h>

static pthread_mutex_t ring[3];
static pthread_barrier_t all_hold_one;

static void *turn(void *arg) {
  long me = (long)arg;
  pthread_mutex_lock(&ring[me]);
  pthread_barrier_wait(&all_hold_one);
  pthread_mutex_lock(&ring[(me + 1) % 3]); // STUCK
  return arg;
}

int main(void) {
  pthread_mutexattr_t sort[3];
  for (int i = 0; i < 3; i++) pthread_mutexattr_init(&sort[i]);
  pthread_mutexattr_setrobust(&sort[0], PTHREAD_MUTEX_ROBUST);
  pthread_mutexattr_setprotocol(&sort[1], PTHREAD_PRIO_INHERIT);
  pthread_mutexattr_settype(&sort[2], PTHREAD_MUTEX_RECURSIVE);
  for (int i = 0; i < 3; i++) pthread_mutex_init(&ring[i], &sort[i]);
  pthread_barrier_init(&all_hold_one, NULL, 3);
  pthread_t t;
  for (long i = 1; i < 3; i++) pthread_create(&t, NULL, turn, (void *)i);
  turn(0);
}
