// build: gcc -g -O2 -fopenmp $SRC -o $OUT
// run: $OUT
// expect: outlasts
// system: outlasts
// cause: Not a hang: the whole team waits for a detached task, whose event a thread outside the
//   team fulfils.
#include <omp.h>
#include <pthread.h>
#include <unistd.h>

static omp_event_handle_t arrived;

static void *receive(void *arg) {
  sleep(2);
  omp_fulfill_event(arrived);
  return arg;
}

int main(void) {
  pthread_t t;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t event;
#pragma omp task detach(event)
    {
      arrived = event;
      pthread_create(&t, NULL, receive, NULL);
    }
#pragma omp taskwait
  }
}
