// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: suspected:no-waker
// cause: Nobody posts the semaphore, but a signal handler could, so nothing is proved.
#include <semaphore.h>
#include <signal.h>

static sem_t asked;

static void on_request(int number) { sem_post(&asked); }

int main(void) {
  sem_init(&asked, 0, 0);
  signal(SIGHUP, on_request);
  sem_wait(&asked); // STUCK
}
