// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: finishes
// cause: Not a hang: the handler of an alarm ends the deadlocked program.
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;

static void hang(void) {
  pthread_mutex_lock(&state);
  _exit(pthread_mutex_lock(&state));
}

static void give_up(int number) { _exit(0); }

int main(void) {
  signal(SIGALRM, give_up);
  alarm(2);
  hang();
}
