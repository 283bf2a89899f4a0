// Threads that use one device at once, with data of their own and data that they all map. It is
// built for OpenACC or for OpenMP, and scripts/sanitize runs it.
#include <assert.h>
#include <pthread.h>

enum { THREADS = 4, ROUNDS = 200, LENGTH = 64 };

static int ramp[LENGTH];

// Adds the ramp to `own` twice, asynchronously.
static void add_twice(int *own, int queue) {
#ifdef _OPENACC
#pragma acc enter data copyin(ramp, own[:LENGTH])
  for (int step = 0; step < 2; step++) {
#pragma acc parallel loop present(ramp, own[:LENGTH]) async(queue + step) wait(queue)
    for (int i = 0; i < LENGTH; i++) own[i] += ramp[i];
  }
#pragma acc update self(own[:LENGTH]) async(queue + 1)
#pragma acc wait(queue + 1)
#pragma acc exit data delete(ramp, own[:LENGTH])
#else
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp target enter data map(to : own[:LENGTH]) nowait depend(out : *own)
    for (int step = 0; step < 2; step++) {
#pragma omp target parallel for num_threads(2) map(to : ramp, own[:LENGTH]) \
    nowait depend(inout : *own)
      for (int i = 0; i < LENGTH; i++) own[i] += ramp[i];
    }
#pragma omp target exit data map(from : own[:LENGTH]) nowait depend(inout : *own)
  }
#endif
}

static void *work(void *unused) {
  int own[LENGTH] = {0};
  for (int round = 1; round <= ROUNDS; round++) {
    add_twice(own, round % 3);
    for (int i = 0; i < LENGTH; i++) assert(own[i] == 2 * round * i);
  }
  return unused;
}

int main(void) {
  for (int i = 0; i < LENGTH; i++) ramp[i] = i;
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) assert(!pthread_create(&threads[i], 0, work, 0));
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], 0);
}
