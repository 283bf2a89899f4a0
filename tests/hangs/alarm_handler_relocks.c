// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// cause: The handler of an alarm needs the lock that the only thread holds. No further alarm can
//   arrive while it runs.
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static pthread_mutex_t stats_lock = PTHREAD_MUTEX_INITIALIZER;

static void report(int number) {
  pthread_mutex_lock(&stats_lock); // STUCK
  pthread_mutex_unlock(&stats_lock);
}

int main(void) {
  signal(SIGALRM, report);
  pthread_mutex_lock(&stats_lock);
  ualarm(1000, 1000);
  pause();
}
