// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the lock names the parent's thread, but the child's initial thread holds it
//   and lets go.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;

static void *update(void *arg) {
  pthread_mutex_lock(&state);
  return arg;
}

int main(void) {
  int status;
  pthread_mutex_lock(&state);
  if (fork() != 0) return wait(&status) < 0 || status;
  pthread_t t;
  pthread_create(&t, NULL, update, NULL);
  sleep(2);
  pthread_mutex_unlock(&state);
  return pthread_join(t, NULL);
}
