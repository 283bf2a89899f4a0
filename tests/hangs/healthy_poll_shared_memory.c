// build: gcc -g -O2 $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the only thread spins on memory that another process writes later.
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
  atomic_int *ready = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (fork() == 0) {
    sleep(3);
    atomic_store(ready, 1);
    _exit(0);
  }
  while (!atomic_load(ready)) {}
  return 0;
}
