// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// cause: The parent selects on its child's output, while the child fills the pipe of its errors.
#include <sys/select.h>
#include <unistd.h>

static char warnings[1 << 20];

int main(void) {
  int output[2], errors[2];
  if (pipe(output) || pipe(errors)) return 1;
  if (fork() == 0) _exit(write(errors[1], warnings, sizeof warnings) < 0);
  close(output[1]);
  fd_set ready;
  FD_ZERO(&ready);
  FD_SET(output[0], &ready);
  return select(output[0] + 1, &ready, NULL, NULL, NULL) < 0; // STUCK
}
