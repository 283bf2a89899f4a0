// build: clang++-19 -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// cause: Two threads lock the ends of one edge from either side, through a class and its guard.
#include <omp.h>

class Mutex {
  omp_lock_t lock_;

public:
  Mutex() { omp_init_lock(&lock_); }
  void Lock() { omp_set_lock(&lock_); }
  void Unlock() { omp_unset_lock(&lock_); }
};

struct Scoped {
  Mutex &mutex;
  Scoped(Mutex &mutex) : mutex(mutex) { mutex.Lock(); }
  ~Scoped() { mutex.Unlock(); }
};

int main() {
  Mutex nodes[2];
#pragma omp parallel num_threads(2)
  {
    Scoped from(nodes[omp_get_thread_num()]);
#pragma omp barrier
    Scoped to(nodes[1 - omp_get_thread_num()]); // STUCK
  }
}
