// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the thread spins through a call that fails with EINTR if a stop catches it
//   there, and counts its own signals.
#include <errno.h>
#include <signal.h>
#include <time.h>

static volatile sig_atomic_t received;

static void count(int number) { received++; }

int main(void) {
  sigset_t never;
  sigemptyset(&never);
  sigaddset(&never, SIGUSR2);
  signal(SIGRTMIN, count);
  struct timespec start, now;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int sent = 1;; sent++) {
    if (sigtimedwait(&never, NULL, &(struct timespec){0}) < 0 && errno != EAGAIN) return 1;
    if (raise(SIGRTMIN) || received != sent) return 2;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (now.tv_sec > start.tv_sec + 2) return 0;
  }
}
