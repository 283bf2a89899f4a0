// A parallel region whose body ends by jumping to a barrier that thread 1 never reaches.
#include <omp.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
volatile int sink;

int main(void) {
  pthread_mutex_lock(&held);
#pragma omp parallel num_threads(3)
  if (omp_get_thread_num() == 1) {
    puts("ready");
    fflush(stdout);
    sink = pthread_mutex_lock(&held);
  } else {
#pragma omp barrier // @barrier
  }
}
