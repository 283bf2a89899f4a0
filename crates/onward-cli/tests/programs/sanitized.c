// Clean without arguments. With one, it has a data race and then uses freed memory.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int *counter;

static void *count(void *unused) {
  ++*counter;
  return unused;
}

int main(int argc, char **argv) {
  int buggy = argc > 1;
  counter = calloc(1, sizeof *counter);
  pthread_t thread;
  pthread_create(&thread, NULL, count, NULL);
  if (buggy) usleep(100000), ++*counter;
  pthread_join(thread, NULL);
  free((void *)counter);
  if (buggy) ++*counter;
  puts("clean");
}
