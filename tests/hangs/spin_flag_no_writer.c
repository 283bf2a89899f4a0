// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:endless-poll
// cause: The consumer spins on tile_ready, but the producer returned early without setting it and
//   no other thread can write it.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_int tile_ready;
int tile_rows, tile_sum;

static void *produce(void *arg) {
  if (tile_rows == 0) return NULL;
  tile_sum = tile_rows * 3;
  atomic_store(&tile_ready, 1);
  return arg;
}

static void *consume(void *arg) {
  while (!atomic_load(&tile_ready)) {} // STUCK
  printf("%d\n", tile_sum);
  return arg;
}

int main(void) {
  pthread_t producer, consumer;
  pthread_create(&producer, NULL, produce, NULL);
  pthread_create(&consumer, NULL, consume, NULL);
  pthread_join(producer, NULL);
  pthread_join(consumer, NULL);
}
