// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: reported:self-deadlock
// cause: The child is deadlocked and the command waits for it, but a watchdog thread ends it.
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;

static void hang(void) {
  pthread_mutex_lock(&state);
  _exit(pthread_mutex_lock(&state)); // STUCK
}

static pid_t child;

static void *watchdog(void *arg) {
  sleep(4);
  kill(child, SIGKILL);
  return arg;
}

int main(void) {
  if ((child = fork()) == 0) hang();
  pthread_t t;
  pthread_create(&t, NULL, watchdog, NULL);
  return waitpid(child, NULL, 0) != child;
}
