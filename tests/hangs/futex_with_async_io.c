// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: suspected:no-waker
// says: futex `ready`
// cause: Nobody wakes the futex, but the process has an AIO context, so nothing is proved.
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ready;

int main(void) {
  aio_context_t context = 0;
  if (syscall(SYS_io_setup, 1, &context)) return 1;
  return syscall(SYS_futex, &ready, FUTEX_WAIT_PRIVATE, 0, NULL); // STUCK
}
