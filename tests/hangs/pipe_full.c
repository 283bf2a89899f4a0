// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// cause: The parent waits for the child to exit before reading, and the child is blocked writing to
//   the full pipe.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static char block[4096];

int main(void) {
  int ends[2];
  if (pipe(ends)) return 1;
  pid_t child = fork();
  if (child == 0) {
    close(ends[0]);
    for (int i = 0; i < 1024; i++)
      if (write(ends[1], block, sizeof block) < 0) _exit(1); // STUCK
    _exit(0);
  }
  close(ends[1]);
  waitpid(child, NULL, 0); // STUCK
  long total = 0, n;
  while ((n = read(ends[0], block, sizeof block)) > 0) total += n;
  printf("%ld\n", total);
}
