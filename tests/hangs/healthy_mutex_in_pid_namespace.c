// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: unshare --user --map-root-user --pid --fork $OUT
// expect: outlasts
// cause: Not a hang: the holder sleeps, under an id that means nothing outside its pid namespace.
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;

static void *update(void *arg) {
  pthread_mutex_lock(&state);
  return arg;
}

int main(void) {
  pthread_t t;
  pthread_mutex_lock(&state);
  pthread_create(&t, NULL, update, NULL);
  sleep(2);
  pthread_mutex_unlock(&state);
  return pthread_join(t, NULL);
}
