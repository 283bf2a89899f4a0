// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the thread holds the mutex that it waits for, but the wait has a deadline.
#include <errno.h>
#include <pthread.h>
#include <time.h>

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;

int main(void) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += 2;
  pthread_mutex_lock(&state);
  return pthread_mutex_timedlock(&state, &deadline) != ETIMEDOUT;
}
