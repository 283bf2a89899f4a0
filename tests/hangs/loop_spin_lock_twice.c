// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:endless-poll
// says: `table_lock`
// cause: An early return leaves a spin lock held, and both threads then spin on it.
#include <pthread.h>

static pthread_spinlock_t table_lock;
int entries;

static void *insert(void *entry) {
  pthread_spin_lock(&table_lock); // STUCK
  if (!entry) return NULL;
  entries++;
  pthread_spin_unlock(&table_lock);
  return entry;
}

int main(void) {
  pthread_t other;
  pthread_spin_init(&table_lock, PTHREAD_PROCESS_PRIVATE);
  insert(NULL);
  pthread_create(&other, NULL, insert, &other);
  insert(&other);
  pthread_join(other, NULL);
}
