// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// cause: The only signal is sent before the wait begins and the waiter checks no predicate, so no
//   thread is left to wake it.
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t result_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t result_ready = PTHREAD_COND_INITIALIZER;
static int result;

static void *produce(void *arg) {
  pthread_mutex_lock(&result_lock);
  result = 42;
  pthread_cond_signal(&result_ready);
  pthread_mutex_unlock(&result_lock);
  return arg;
}

int main(void) {
  pthread_t t;
  pthread_create(&t, NULL, produce, NULL);
  pthread_join(t, NULL);
  pthread_mutex_lock(&result_lock);
  pthread_cond_wait(&result_ready, &result_lock); // STUCK
  printf("%d\n", result);
  pthread_mutex_unlock(&result_lock);
}
