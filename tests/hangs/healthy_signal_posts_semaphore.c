// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: finishes
// cause: Not a hang: the only thread waits on a semaphore, which the handler of a restarting signal
//   posts.
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static sem_t asked;

static void on_request(int number) { sem_post(&asked); }

int main(void) {
  sem_init(&asked, 0, 0);
  signal(SIGUSR1, on_request);
  if (fork() == 0) _exit(sleep(2) || kill(getppid(), SIGUSR1));
  return sem_wait(&asked);
}
