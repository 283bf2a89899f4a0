// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// cause: Two threads take cache_lock and pool_lock in opposite orders, so each holds the one the
//   other needs.
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static void *evict(void *arg) {
  pthread_mutex_lock(&cache_lock);
  pthread_barrier_wait(&both_hold_one);
  pthread_mutex_lock(&pool_lock); // STUCK
  pthread_mutex_unlock(&pool_lock);
  pthread_mutex_unlock(&cache_lock);
  return arg;
}

static void *refill(void *arg) {
  pthread_mutex_lock(&pool_lock);
  pthread_barrier_wait(&both_hold_one);
  pthread_mutex_lock(&cache_lock); // STUCK
  pthread_mutex_unlock(&cache_lock);
  pthread_mutex_unlock(&pool_lock);
  return arg;
}

int main(void) {
  pthread_t a, b;
  pthread_barrier_init(&both_hold_one, NULL, 2);
  pthread_create(&a, NULL, evict, NULL);
  pthread_create(&b, NULL, refill, NULL);
  pthread_join(a, NULL);
  pthread_join(b, NULL);
  puts("done");
}
