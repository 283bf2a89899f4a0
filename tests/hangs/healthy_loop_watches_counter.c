// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: one thread counts until it is told to stop, and main polls a flag that the
//   count sets in passing.
#include <pthread.h>

static volatile int stop, enough;

static void *count(void *arg) {
  for (unsigned long n = 0; !stop; n++) enough = n >> 32;
  return arg;
}

int main(void) {
  pthread_t counter;
  pthread_create(&counter, NULL, count, NULL);
  while (!enough) {}
  stop = 1;
  pthread_join(counter, NULL);
}
