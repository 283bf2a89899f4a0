// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: main keeps a core busy on purpose, until another thread ends the process.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *measure(void *arg) {
  sleep(3);
  exit(arg != NULL);
}

int main(void) {
  pthread_t meter;
  pthread_create(&meter, NULL, measure, NULL);
  for (;;) {}
}
