// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the only thread waits on a semaphore that an orphan posts.
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  sem_t *done = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(done, 1, 0);
  if (fork() == 0) _exit(fork() == 0 ? sleep(2) || sem_post(done) : 0);
  wait(NULL);
  return sem_wait(done);
}
