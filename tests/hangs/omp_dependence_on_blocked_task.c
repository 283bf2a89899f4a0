// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// system: named:*
// says: dependence
// cause: A thread holds a lock while it waits for a dependence whose producer needs that lock.
#include <omp.h>
#include <unistd.h>

static omp_lock_t mesh;
static _Atomic int started;
int cells;

int main(void) {
  omp_init_lock(&mesh);
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_set_lock(&mesh);
#pragma omp task depend(out : cells)
    {
      started = 1;
      omp_set_lock(&mesh); // STUCK
      cells++;
    }
    while (!started) usleep(1000);
#pragma omp taskwait depend(in : cells) // STUCK
    omp_unset_lock(&mesh);
  }
}
