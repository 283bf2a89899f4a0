// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// says: read access to `table`
// cause: The writer joins a thread that needs to read.
#include <pthread.h>

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;

static void *look_up(void *arg) {
  pthread_rwlock_rdlock(&table); // STUCK
  return arg;
}

int main(void) {
  pthread_t t;
  pthread_rwlock_wrlock(&table);
  pthread_create(&t, NULL, look_up, NULL);
  return pthread_join(t, NULL);
}
