// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:endless-poll
// says: ^thread 0 polls `io_lock`, which
// helps: waits for a lock that is never released
// cause: A thread keeps trying a mutex that it holds.
#include <pthread.h>
#include <sched.h>

static pthread_mutex_t io_lock = PTHREAD_MUTEX_INITIALIZER;

int main(void) {
  pthread_mutex_lock(&io_lock);
  while (pthread_mutex_trylock(&io_lock)) sched_yield(); // STUCK
}
