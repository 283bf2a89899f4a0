// Cancellation, and the regions after it. Needs OMP_CANCELLATION=true.
#include "check.h"

static void a_cancelled_region_leaves_its_barriers(void) {
  for (int round = 0; round < 30; round++) {
    atomic_int passed = 0;
#pragma omp parallel
    {
#pragma omp barrier
#pragma omp cancel parallel if (omp_get_thread_num() == round % omp_get_num_threads())
#pragma omp barrier
      passed++;
    }
    CHECK(passed == 0);
#pragma omp parallel
    {
      passed++;
#pragma omp barrier
      CHECK(passed == omp_get_num_threads());
    }
  }
}

static void a_cancelled_loop_does_not_cancel_the_next(void) {
  atomic_long second = 0;
#pragma omp parallel
  {
#pragma omp for schedule(dynamic)
    for (long i = 0; i < 1L << 50; i++) {
#pragma omp cancel for if (i == 100)
    }
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 1000; i++) {
#pragma omp cancel for if (i < 0)
#pragma omp cancellation point for
      second++;
    }
  }
  CHECK(second == 1000);
}

static void a_cancelled_group_discards_its_tasks(void) {
  int link = 0, ran = 0;
#pragma omp parallel
#pragma omp single
  {
#pragma omp taskgroup
    for (int i = 0; i < 100; i++) {
#pragma omp task depend(inout : link)
      {
        ran++;
#pragma omp cancel taskgroup if (i == 9)
      }
    }
#pragma omp task
    ran += 100;
  }
  CHECK(ran == 110);
}

int main(int argc, char **argv) {
  CASE(a_cancelled_region_leaves_its_barriers);
  CASE(a_cancelled_loop_does_not_cancel_the_next);
  CASE(a_cancelled_group_discards_its_tasks);
}
