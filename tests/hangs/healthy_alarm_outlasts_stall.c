// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: an alarm interrupts the wait, long after `--stall` has passed.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void interrupt(int number) { (void)number; }

int main(void) {
  int ends[2];
  char byte;
  struct sigaction action = {.sa_handler = interrupt};
  if (pipe(ends) != 0 || sigaction(SIGALRM, &action, NULL) != 0) return 1;
  if (fork() == 0) {
    close(ends[1]);
    return read(ends[0], &byte, 1) != 0;
  }
  close(ends[0]);
  alarm(5);
  return wait(NULL) != -1;
}
