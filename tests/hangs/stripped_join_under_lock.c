// build: gcc -O2 -s -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// cause: A program with no symbols joins a thread while it holds the mutex that the thread needs.
#include <pthread.h>

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

static void *finish(void *arg) {
  pthread_mutex_lock(&state_lock);
  pthread_mutex_unlock(&state_lock);
  return arg;
}

int main(void) {
  pthread_t worker;
  pthread_mutex_lock(&state_lock);
  pthread_create(&worker, NULL, finish, NULL);
  pthread_join(worker, NULL);
  pthread_mutex_unlock(&state_lock);
}
