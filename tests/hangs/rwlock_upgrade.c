// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: write access to `table`, which it must hold itself
// cause: A reader asks for write access without giving up its read access.
#include <pthread.h>

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;

int main(void) {
  pthread_rwlock_rdlock(&table);
  pthread_rwlock_wrlock(&table); // STUCK
}
