// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: a stencil sweeps an array for three seconds with no output and no blocking
//   call.
#include <stdio.h>
#include <time.h>

enum { N = 1 << 20 };
static double field[N];

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

int main(void) {
  for (int i = 0; i < N; i++) field[i] = 1 + i % 97;
  for (double end = now() + 3; now() < end;) {
    field[0] += 1;
    for (int i = 1; i < N - 1; i++)
      field[i] = (field[i - 1] + field[i] + field[i + 1]) / 3;
  }
  printf("%g\n", field[N / 2]);
}
