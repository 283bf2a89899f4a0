// build: gcc -g -O2 -static -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// cause: A statically linked program locks a mutex twice.
#include <pthread.h>

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;

int main(void) {
  pthread_mutex_lock(&state);
  pthread_mutex_lock(&state); // STUCK
}
