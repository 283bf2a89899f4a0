// Prints the number of each signal that it gets, until SIGALRM.
#include <signal.h>
#include <stdio.h>

int main(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  setlinebuf(stdout);
  puts("ready");
  for (int signal; sigwait(&all, &signal) == 0 && signal != SIGALRM;) printf("%d\n", signal);
}
