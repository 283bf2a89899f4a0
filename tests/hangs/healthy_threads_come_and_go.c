// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: short-lived threads hand a lock on, so its owner is often one that has just
//   exited or just begun.
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;
static sem_t finished;

static void *relay(void *left) {
  pthread_t next;
  pthread_detach(pthread_self());
  pthread_mutex_lock(&state);
  if (left) pthread_create(&next, NULL, relay, (char *)left - 1);
  usleep(500);
  pthread_mutex_unlock(&state);
  if (!left) sem_post(&finished);
  return NULL;
}

int main(void) {
  pthread_t t;
  sem_init(&finished, 0, 0);
  for (int i = 0; i < 4; i++) pthread_create(&t, NULL, relay, (void *)800);
  for (int i = 0; i < 4; i++) sem_wait(&finished);
}
