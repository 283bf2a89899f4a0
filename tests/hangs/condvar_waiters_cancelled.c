// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:owner-gone
// says: `queue_lock`
// cause: A cancelled waiter takes the mutex again, and exits with it. The next then cannot.
#include <pthread.h>

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t started = PTHREAD_COND_INITIALIZER, work = PTHREAD_COND_INITIALIZER;

static void *serve(void *arg) {
  pthread_mutex_lock(&queue_lock);
  pthread_cond_signal(&started);
  for (;;) pthread_cond_wait(&work, &queue_lock); // STUCK
}

int main(void) {
  pthread_t pool[2];
  pthread_mutex_lock(&queue_lock);
  for (int i = 0; i < 2; i++) {
    pthread_create(&pool[i], NULL, serve, NULL);
    pthread_cond_wait(&started, &queue_lock);
  }
  pthread_mutex_unlock(&queue_lock);
  for (int i = 0; i < 2; i++) pthread_cancel(pool[i]);
  for (int i = 0; i < 2; i++) pthread_join(pool[i], NULL);
}
