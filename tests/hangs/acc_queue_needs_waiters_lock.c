// build: gcc -g -O1 -fopenacc -foffload=disable -pthread $SRC -o $OUT
// run: env ONWARD_DEVICE=emulated $OUT
// expect: proved:wait-cycle
// cause: The host waits for a queue while it holds a lock that the queue's region takes.
#include <pthread.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;

static void log_step(void) {
  pthread_mutex_lock(&log_lock); // STUCK
  pthread_mutex_unlock(&log_lock);
}

int main(void) {
  void (*volatile step)(void) = log_step;
  pthread_mutex_lock(&log_lock);
#pragma acc parallel firstprivate(step) async(1)
  step();
#pragma acc wait(1) // STUCK
}
