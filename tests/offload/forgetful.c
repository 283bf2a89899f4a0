// Prints what the host sees before and after each step that programs tend to forget.
#include <stdio.h>

int main(void) {
  static double fresh[1] = {1}, updated[1] = {1}, awaited[1] = {1};
#pragma acc parallel copyout(fresh)
  fresh[0] += 1;
  printf("without copyin %g\n", fresh[0]);

#pragma acc data copyin(updated)
  {
#pragma acc parallel
    updated[0] = 2;
    printf("before update %g\n", updated[0]);
#pragma acc update self(updated)
    printf("after update %g\n", updated[0]);
  }

  // The region cannot end before the host has looked, however the two are scheduled.
  static volatile int has_looked;
  volatile int *flag = &has_looked;
#pragma acc parallel copy(awaited) deviceptr(flag) async
  {
    while (!*flag) continue;
    awaited[0] = 2;
  }
  printf("before wait %g\n", awaited[0]);
  has_looked = 1;
#pragma acc wait
  printf("after wait %g\n", awaited[0]);
}
