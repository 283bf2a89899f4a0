// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// says: ordered block
// cause: A later iteration takes a lock before its ordered block, and an earlier one needs that
//   lock.
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

static omp_lock_t output;
static _Atomic int taken;

int main(void) {
  omp_init_lock(&output);
#pragma omp parallel for ordered schedule(static, 1) num_threads(2)
  for (int i = 0; i < 2; i++) {
    while (i == 0 && !taken) usleep(1000);
    omp_set_lock(&output); // STUCK
    taken = 1;
#pragma omp ordered // STUCK
    printf("%d\n", i);
    omp_unset_lock(&output);
  }
}
