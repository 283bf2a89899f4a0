// build: gcc -g -O2 -pthread $SRC -o $OUT
// run: $OUT
// expect: outlasts
// cause: Not a hang: two threads hand a turn back and forth, so each is nearly always seen polling
//   for it.
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

static atomic_int turn, over;

static void *play(void *arg) {
  int me = (intptr_t)arg;
  for (time_t end = time(NULL) + 3; !over; turn = !me) {
    while (turn != me && !over) {}
    if (time(NULL) > end) over = 1;
  }
  return arg;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, play, (void *)1);
  play(0);
  pthread_join(other, NULL);
}
