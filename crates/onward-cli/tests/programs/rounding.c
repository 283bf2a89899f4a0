// Shows which threads have a rounding mode that was set before a region, or inside one.
#include <fenv.h>
#include <omp.h>
#include <stdio.h>

// Asks the two floating-point units, which each have a mode of their own.
static int rounds_up(void) {
  volatile double one = 1;
  volatile long double long_one = 1;
  return (one + 0x1p-80 > one) + (long_one + 0x1p-80L > long_one) == 2;
}

static int members_that_round_up(void) {
  int count = 0;
#pragma omp parallel num_threads(3) reduction(+ : count)
  count += rounds_up();
  return count;
}

int main(void) {
  printf("at first %d", members_that_round_up());
  fesetround(FE_UPWARD);
  printf(", set outside %d", members_that_round_up());
  fesetround(FE_TONEAREST);
#pragma omp parallel num_threads(3)
  fesetround(FE_UPWARD);
  printf(", set inside %d\n", members_that_round_up());
}
