// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: time() makes no system call, and only reads a read-only page that the kernel
//   updates.
#include <time.h>

int main(void) {
  for (time_t end = time(NULL) + 3; time(NULL) < end;) {}
}
