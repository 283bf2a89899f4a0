// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// cause: The parent holds a shared mutex while it waits for the child that needs it.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  pthread_mutexattr_t shared;
  pthread_mutexattr_init(&shared);
  pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_mutex_t *lock = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutex_init(lock, &shared);
  pthread_mutex_lock(lock);
  if (fork() == 0) _exit(pthread_mutex_lock(lock)); // STUCK
  siginfo_t info;
  return waitid(P_ALL, 0, &info, WEXITED);
}
