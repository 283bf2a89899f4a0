// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the awaited child is stopped, and another continues it.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  int status;
  pid_t child = fork();
  if (child == 0) _exit(raise(SIGSTOP));
  if (fork() == 0) _exit(sleep(2) || kill(child, SIGCONT));
  return waitpid(child, &status, 0) < 0 || status;
}
