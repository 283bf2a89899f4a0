// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: suspected:no-waker
// says: \(sort\) waits to read from an empty pipe
// cause: A child keeps the writing end of its own input. It has no source, so the line shown is
//   that which waits for it.
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  int ends[2];
  if (pipe(ends)) return 1;
  if (fork() == 0) {
    dup2(ends[0], STDIN_FILENO);
    return execlp("sort", "sort", NULL);
  }
  close(ends[1]);
  return wait(NULL) < 0; // STUCK
}
