// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: suspected:no-waker
// cause: A timer keeps running, but its signal is ignored, so it never ends the wait.
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

static sem_t ready;

int main(void) {
  struct itimerval each_second = {{1, 0}, {1, 0}};
  signal(SIGALRM, SIG_IGN);
  setitimer(ITIMER_REAL, &each_second, NULL);
  sem_init(&ready, 0, 0);
  return sem_wait(&ready); // STUCK
}
