// build: gcc -g -O2 $SRC -o $OUT && mkfifo results.fifo
// run: $OUT
// expect: named:stalled
// says: results.fifo to open
// cause: Opening a FIFO lasts until somebody opens its other end.
#include <stdio.h>

int main(void) {
  FILE *results = fopen("results.fifo", "r"); // STUCK
  return results == NULL;
}
