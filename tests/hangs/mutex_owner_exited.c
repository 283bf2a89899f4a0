// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:owner-gone
// cause: A worker returned on an error path without unlocking config_lock and has exited, so the
//   lock's owner no longer exists.
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t config_lock = PTHREAD_MUTEX_INITIALIZER;
static int block_size = 64;

static void *configure(void *arg) {
  int wanted = *(int *)arg;
  pthread_mutex_lock(&config_lock);
  if (wanted <= 0) return NULL;
  block_size = wanted;
  pthread_mutex_unlock(&config_lock);
  return arg;
}

int main(void) {
  pthread_t t;
  int wanted = -1;
  pthread_create(&t, NULL, configure, &wanted);
  pthread_join(t, NULL);
  pthread_mutex_lock(&config_lock); // STUCK
  printf("%d\n", block_size);
  pthread_mutex_unlock(&config_lock);
}
