// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: named:endless-loop
// says: compares a NaN
// cause: One NaN has spread through the grid, so the residual never falls, while a thread that
//   reports progress lives on.
#include <math.h>
#include <pthread.h>
#include <unistd.h>

enum { N = 1000 };
double grid[N];

static void *report(void *arg) {
  for (int i = 0; i < 1000; i++) sleep(1);
  return arg;
}

int main(void) {
  pthread_t reporter;
  pthread_create(&reporter, NULL, report, NULL);
  grid[0] = NAN;
  double residual;
  do {
    residual = 0;
    for (int i = 1; i < N - 1; i++) {
      double next = (grid[i - 1] + grid[i + 1]) / 2;
      residual += fabs(next - grid[i]);
      grid[i] = next;
    }
  } while (!(residual < 1e-9)); // STUCK
}
