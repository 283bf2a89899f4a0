// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: the kernel hands a robust mutex on when the process that holds it dies.
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
  pthread_mutexattr_t shared;
  pthread_mutexattr_init(&shared);
  pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_mutex_t *lock = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(lock, &shared);
  int locked[2];
  char byte;
  if (pipe(locked)) return 1;
  if (fork() == 0) {
    pthread_mutex_lock(lock);
    close(locked[1]);
    _exit(sleep(2));
  }
  close(locked[1]);
  return read(locked[0], &byte, 1) || pthread_mutex_lock(lock) != EOWNERDEAD;
}
