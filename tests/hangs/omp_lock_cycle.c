// build: clang-19 -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: proved:wait-cycle
// system: named:*
// cause: Each of three threads holds the OpenMP lock of its own graph node and asks for its
//   neighbour's, which closes a ring.
#include <omp.h>
#include <stdio.h>

enum { NODES = 3 };
static omp_lock_t node_lock[NODES];
static int degree[NODES];

int main(void) {
  for (int i = 0; i < NODES; i++) omp_init_lock(&node_lock[i]);
#pragma omp parallel num_threads(NODES)
  {
    int node = omp_get_thread_num(), next = (node + 1) % NODES;
    omp_set_lock(&node_lock[node]);
#pragma omp barrier
    omp_set_lock(&node_lock[next]); // STUCK
    degree[node]++;
    degree[next]++;
    omp_unset_lock(&node_lock[next]);
    omp_unset_lock(&node_lock[node]);
  }
  printf("%d\n", degree[0]);
}
