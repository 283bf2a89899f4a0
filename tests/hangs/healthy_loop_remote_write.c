// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: finishes
// cause: Not a hang: the child polls its own private memory, and the parent writes there as MPI's
//   one-sided calls do.
#define _GNU_SOURCE
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int delivered;

int main(void) {
  pid_t child = fork();
  while (child == 0 && !delivered) {}
  if (child == 0) return 0;
  sleep(2);
  delivered = 1;
  struct iovec flag = {(void *)&delivered, sizeof delivered};
  if (process_vm_writev(child, &flag, 1, &flag, 1, 0) < 0) return 1;
  waitpid(child, NULL, 0);
}
