// builds: empty full file tee vmsplice
// build: gcc -g -O2 -DCALL=from_empty $SRC -o $OUT
// build.full: gcc -g -O2 -DCALL=into_full $SRC -o $OUT
// build.file: gcc -g -O2 -DCALL=from_file $SRC -o $OUT
// build.tee: gcc -g -O2 -DCALL=copy_empty $SRC -o $OUT
// build.vmsplice: gcc -g -O2 -DCALL=from_memory $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// says: (read|writ).*pipe
// cause: The parent waits for the child to exit before it feeds one pipe or drains the other, and
//   the child is blocked in splicing them.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static int in[2], out[2];
static char block[4096];

long from_empty(void) { return splice(in[0], NULL, out[1], NULL, sizeof block, 0); }

long copy_empty(void) { return tee(in[0], out[1], sizeof block, 0); }

long into_full(void) {
  static int own[2];
  if ((own[1] == 0 && pipe(own) != 0) || write(own[1], block, sizeof block) < 0) return -1;
  return splice(own[0], NULL, out[1], NULL, sizeof block, 0);
}

long from_file(void) {
  off64_t start = 0;
  return splice(open("/proc/self/exe", O_RDONLY), &start, out[1], NULL, sizeof block, 0);
}

long from_memory(void) { return vmsplice(out[1], &(struct iovec){block, sizeof block}, 1, 0); }

int main(void) {
  if (pipe(in) != 0 || pipe(out) != 0) return 1;
  if (fork() == 0) {
    close(in[1]);
    close(out[0]);
    while (CALL() > 0) continue;
    return 0;
  }
  close(in[0]);
  close(out[1]);
  wait(NULL); // STUCK
}
