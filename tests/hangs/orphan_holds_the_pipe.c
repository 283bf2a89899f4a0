// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:self-deadlock
// cause: The command reads from a deadlocked grandchild whose parent has exited.
#include <poll.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;

static void hang(void) {
  pthread_mutex_lock(&state);
  _exit(pthread_mutex_lock(&state)); // STUCK
}

int main(void) {
  int ends[2];
  if (pipe(ends)) return 1;
  if (fork() == 0) {
    if (fork() == 0) hang();
    _exit(0);
  }
  close(ends[1]);
  wait(NULL);
  struct pollfd output = {ends[0], POLLIN};
  return poll(&output, 1, -1);
}
