// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: `filled` and thread 1 waits for `outer`
// cause: The consumer waits while it holds an outer lock that the producer needs.
#include <pthread.h>
#include <signal.h>

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;

static void *produce(void *arg) {
  pthread_mutex_lock(&outer);
  pthread_cond_signal(&filled);
  return arg;
}

int main(void) {
  pthread_t t;
  pthread_mutex_lock(&outer);
  pthread_create(&t, NULL, produce, NULL);
  pthread_mutex_lock(&inner);
  return pthread_cond_wait(&filled, &inner); // STUCK
}
