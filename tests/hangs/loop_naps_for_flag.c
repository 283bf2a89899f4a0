// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: named:endless-poll
// says: `finished`
// cause: Main naps between looks at a flag that the worker, which has ended, never set.
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_bool finished;

static void *work(void *job) {
  if (job) finished = 1;
  return job;
}

int main(void) {
  pthread_t worker;
  pthread_create(&worker, NULL, work, NULL);
  while (!finished) usleep(10000); // STUCK
}
