// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: finishes
// cause: Not a hang: the only thread spins on a flag, and a timer's signal handler sets it.
#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t expired;

static void on_alarm(int signal) { expired = signal; }

int main(void) {
  signal(SIGALRM, on_alarm);
  alarm(3);
  while (!expired) {}
  return 0;
}
