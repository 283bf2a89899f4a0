// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: one thread sleeps for three seconds holding a mutex, and main waits for that
//   mutex.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t device_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;

static void *warm_up(void *arg) {
  pthread_mutex_lock(&device_lock);
  pthread_barrier_wait(&held);
  sleep(3);
  pthread_mutex_unlock(&device_lock);
  return arg;
}

int main(void) {
  pthread_t t;
  pthread_barrier_init(&held, NULL, 2);
  pthread_create(&t, NULL, warm_up, NULL);
  pthread_barrier_wait(&held);
  pthread_mutex_lock(&device_lock);
  pthread_mutex_unlock(&device_lock);
  pthread_join(t, NULL);
  puts("done");
}
