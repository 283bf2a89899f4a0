// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// says: stdio stream
// cause: One thread has locked stdout, and joins another that prints.
#include <pthread.h>
#include <stdio.h>

static void *greet(void *arg) {
  puts("hello"); // STUCK
  return arg;
}

int main(void) {
  pthread_t t;
  flockfile(stdout);
  pthread_create(&t, NULL, greet, NULL);
  return pthread_join(t, NULL);
}
