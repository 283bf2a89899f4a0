// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: a child in its parent's address space waits for a lock that the parent holds
//   and releases.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;
static char stack[1 << 16];

static void *nothing(void *arg) { return arg; }

static int child(void *arg) { return pthread_mutex_lock(&state); }

int main(void) {
  pthread_t t;
  int status;
  // With a second thread, glibc's locks become atomic.
  pthread_create(&t, NULL, nothing, NULL);
  pthread_join(t, NULL);
  pthread_mutex_lock(&state);
  clone(child, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
  sleep(2);
  pthread_mutex_unlock(&state);
  return wait(&status) < 0 || status;
}
