// Blocks in a parallel region that the compiler has reached in the way that the argument names.
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
volatile int sink;

__attribute__((noinline)) void block(void) {
  puts("ready");
  fflush(stdout);
  sink = pthread_mutex_lock(&held);
}

// Its second region starts with a jump.
__attribute__((noinline)) void last(void) {
#pragma omp parallel num_threads(1)
  sink = 1;
#pragma omp parallel num_threads(1) // @last
  sink = (block(), 2);
}

static inline __attribute__((always_inline)) void inlined(void) {
#pragma omp parallel num_threads(1) // @inlined
  sink = (block(), 3);
}

static inline __attribute__((always_inline)) void prepare(int step) { sink = step; }

// The addresses of its bodies are kept in registers.
__attribute__((noinline)) void steps(int count) {
  for (int step = 0; step < count; step++) {
#pragma omp parallel num_threads(1)
    sink = 4;
    prepare(step);
#pragma omp parallel for num_threads(1) schedule(dynamic) // @steps
    for (int row = 0; row < 9; row++)
      block();
  }
}

__attribute__((noinline)) void task(int value) {
  sink = 5;
#pragma omp task if (0) // @task
  sink = (block(), value);
}

int main(int count, char **arguments) {
  pthread_mutex_lock(&held);
  if (!strcmp(arguments[1], "last"))
    last();
  if (!strcmp(arguments[1], "inlined"))
    inlined();
  if (!strcmp(arguments[1], "steps"))
    steps(count);
  task(count);
  return sink;
}
