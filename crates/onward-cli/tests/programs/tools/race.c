// Shares data through each kind of synchronisation. Unless REPAIRED, one barrier is missing.
#include <omp.h>
#include <stdio.h>

enum { THREADS = 6, COUNT = 60 };

int main(void) {
  int cells[THREADS], squares[COUNT];
  int neighbours = 0, guarded = 0, locked = 0, in_order = 0, chained = 0, sum = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
  for (int round = 0; round < 3; round++) {
#pragma omp parallel num_threads(THREADS)
    {
      int own = omp_get_thread_num();
      cells[own] = 1; // RACE
#ifdef REPAIRED
#pragma omp barrier
#endif
      int neighbour = cells[(own + 1) % THREADS];
#pragma omp barrier
#pragma omp atomic
      neighbours += neighbour;
#pragma omp critical
      guarded++;
      omp_set_lock(&lock);
      locked++;
      omp_unset_lock(&lock);
#pragma omp for ordered schedule(dynamic)
      for (int i = 0; i < COUNT; i++) {
#pragma omp ordered
        in_order++;
      }
#pragma omp single
      {
        for (int i = 0; i < COUNT; i++) {
#pragma omp task depend(inout : chained)
          chained++;
        }
#pragma omp taskloop
        for (int i = 0; i < COUNT; i++) squares[i] = i * i;
#pragma omp taskwait
        chained += squares[0];
      }
#pragma omp for reduction(+ : sum)
      for (int i = 0; i < COUNT; i++) sum += squares[i];
    }
  }
  printf("%d %d %d %d %d %d\n", neighbours, guarded, locked, in_order, chained, sum);
}
