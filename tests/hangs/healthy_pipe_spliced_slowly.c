// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: a child splices one pipe into another, and its parent is slow to feed it.
#define _GNU_SOURCE
#include <fcntl.h>
#include <unistd.h>

int main(void) {
  int in[2], out[2];
  char byte = 0;
  if (pipe(in) != 0 || pipe(out) != 0) return 1;
  if (fork() == 0) {
    close(in[1]);
    while (splice(in[0], NULL, out[1], NULL, 1, 0) > 0) continue;
    return 0;
  }
  sleep(3);
  return write(in[1], &byte, 1) != 1 || read(out[0], &byte, 1) != 1;
}
