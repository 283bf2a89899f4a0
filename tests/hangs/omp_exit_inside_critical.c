// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// says: waits for the critical section, which it is already inside$
// cause: An error exits inside the unnamed critical section, which an exit handler enters too.
#include <stdio.h>
#include <stdlib.h>

static void summarise(void) {
#pragma omp critical // STUCK
  puts("summary");
}

int main(void) {
  atexit(summarise);
#pragma omp parallel num_threads(4)
#pragma omp critical
  exit(1);
}
