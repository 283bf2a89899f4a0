// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: a service naps between looks at a flag, which its handler sets when it is told
//   to stop.
#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t stopping;

static void on_stop(int signal) { stopping = signal; }

int main(void) {
  signal(SIGUSR1, on_stop);
  if (fork() == 0) {
    sleep(3);
    return kill(getppid(), SIGUSR1);
  }
  while (!stopping) usleep(10000);
}
