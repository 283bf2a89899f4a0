// build: gcc -g -O1 -fopenacc -foffload=disable $SRC -o $OUT
// run: env ONWARD_DEVICE=emulated $OUT
// expect: outlasts
// cause: The host waits for a queue that follows a slow one, while a third is idle.
#include <unistd.h>

int main(void) {
  unsigned (*volatile pause_for)(unsigned) = sleep;
#pragma acc parallel async(3)
  ;
#pragma acc parallel firstprivate(pause_for) async(1)
  pause_for(3);
#pragma acc wait(1) async(2)
#pragma acc wait(2)
}
