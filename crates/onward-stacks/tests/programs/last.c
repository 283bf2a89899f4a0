// `main` and a thread's function both end by jumping to a wait.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

static sem_t empty;

static void work(void) {
  sem_wait(&empty); // @thread
}

int main(void) {
  static pthread_t thread;
  sem_init(&empty, 0, 0);
  pthread_create(&thread, NULL, (void *(*)(void *))work, NULL);
  puts("ready");
  fflush(stdout);
  return pthread_join(thread, NULL); // @main
}
