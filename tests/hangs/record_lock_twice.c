// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// cause: A process locks overlapping ranges of a file through two descriptors.
#define _GNU_SOURCE
#include <fcntl.h>

int main(void) {
  struct flock range = {.l_type = F_WRLCK, .l_start = 10, .l_len = 10};
  for (int i = 0; i < 2; i++, range.l_start += 5)
    fcntl(open("data", O_CREAT | O_RDWR, 0600), F_OFD_SETLKW, &range); // STUCK
}
