// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// cause: A signal arrives while the thread holds stats_lock, and the handler locks stats_lock
//   again.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

static pthread_mutex_t stats_lock = PTHREAD_MUTEX_INITIALIZER;
static long steps, reports;

static void report_progress(int sig) {
  pthread_mutex_lock(&stats_lock); // STUCK
  reports++;
  pthread_mutex_unlock(&stats_lock);
}

int main(void) {
  signal(SIGUSR1, report_progress);
  for (int i = 0; i < 100; i++) {
    pthread_mutex_lock(&stats_lock);
    if (++steps == 50) raise(SIGUSR1);
    pthread_mutex_unlock(&stats_lock);
  }
  printf("%ld %ld\n", steps, reports);
}
