// build: gcc -g -O0 -pthread $SRC -o $OUT
// run: $OUT
// expect: proved:no-waker
// says: `grid->lock`, because its memory is not that of a mutex
// cause: A mutex lies in memory that held something else, and nobody initialises it.
#include <pthread.h>
#include <stdlib.h>

struct grid {
  pthread_mutex_t lock;
};

int main(void) {
  long *earlier = calloc(1, sizeof(struct grid));
  earlier[0] = 4096;
  struct grid *grid = (struct grid *)earlier;
  pthread_mutex_lock(&grid->lock); // STUCK
}
