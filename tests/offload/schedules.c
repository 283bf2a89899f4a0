// Dynamic and guided loops in target regions: each iteration runs once, from any lower bound, and
// lastprivate gets the last one.
#include <assert.h>
#include <omp.h>

#define PRAGMA(text) _Pragma(#text)
enum { ROOM = 2000, BELOW = 1000 };

#define CHECK(construct, kind)                                                                    \
  for (int chunk = 1; chunk < 100; chunk *= 7) {                                                  \
    int runs[ROOM] = {0}, last = -ROOM, on_host = 1;                                              \
    PRAGMA(omp target construct schedule(kind, chunk) lastprivate(last) map(runs, last, on_host)) \
    for (int i = lower; i < upper; i += step) {                                                   \
      PRAGMA(omp atomic) runs[BELOW + i]++;                                                       \
      if (i == lower) on_host = omp_is_initial_device();                                          \
      last = i;                                                                                   \
    }                                                                                             \
    assert(!on_host && last == lower + (upper - lower - 1) / step * step);                        \
    for (int i = -BELOW; i < ROOM - BELOW; i++)                                                   \
      assert(runs[BELOW + i] == (i >= lower && i < upper && (i - lower) % step == 0));            \
  }

static void check(int lower, int upper, int step) {
  CHECK(parallel for num_threads(8), dynamic)
  CHECK(parallel for num_threads(8), guided)
  CHECK(teams distribute parallel for num_teams(5), dynamic)
  CHECK(teams distribute parallel for num_teams(5), guided)
}

int main(void) {
  check(0, 1000, 1);
  check(17, 18, 1);
  check(131, 997, 3);
  check(-999, -5, 7);
}
