// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: finishes
// cause: Not a hang: the only thread reads a pipe to itself, to which a signal handler writes.
#include <signal.h>
#include <unistd.h>

static int ends[2];

static void on_child(int number) {
  if (write(ends[1], "x", 1) != 1) _exit(1);
}

int main(void) {
  char byte;
  signal(SIGCHLD, on_child);
  if (fork() == 0) _exit(sleep(2));
  return pipe(ends) || read(ends[0], &byte, 1) != 1;
}
