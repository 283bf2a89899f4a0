// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle|self-deadlock
// system: named:*
// cause: A task holds tree_lock across a taskwait while its child task, running on another thread,
//   waits for tree_lock.
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static omp_lock_t tree_lock;
static atomic_int child_started;
static int leaves;

int main(void) {
  omp_init_lock(&tree_lock);
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_set_lock(&tree_lock);
#pragma omp task
    {
      child_started = 1;
      omp_set_lock(&tree_lock); // STUCK
      leaves++;
      omp_unset_lock(&tree_lock);
    }
    while (!child_started) usleep(1000);
#pragma omp taskwait // STUCK
    omp_unset_lock(&tree_lock);
  }
  printf("%d\n", leaves);
}
