// Calls the runtime as Flang 22 and Clang 23 do, which the other tests' Clang cannot.
#include "check.h"

#include <stdint.h>

void __kmpc_for_static_init_4u(void *, int, int, int *, unsigned *, unsigned *, int *, int, int);
void __kmpc_dist_for_static_init_4u(void *, int, int, int *, unsigned *, unsigned *, unsigned *,
                                    int *, int, int);
void __kmpc_push_num_threads_strict(void *, int, int, int, const char *);

enum { STATIC = 34, WARNING = 1, FATAL = 2, MOST = 20 };

// Flang does not test for an empty loop, and takes a thread's count from the bounds, which wrap.
static void a_static_loop_may_be_empty(void) {
  for (unsigned count = 0; count < MOST; count++) {
    unsigned total = 0;
#pragma omp parallel num_threads(3) reduction(+ : total)
    {
      unsigned lower = 0, upper = count - 1;
      int is_last, stride;
      __kmpc_for_static_init_4u(NULL, 0, STATIC, &is_last, &lower, &upper, &stride, 1, 0);
      CHECK(upper - lower + 1 <= count);
      total += upper - lower + 1;
    }
    CHECK(total == count);
  }
}

static void a_distributed_loop_runs_each_iteration_once(void) {
  for (unsigned count = 0; count < MOST; count++) {
    static atomic_int runs[MOST], lasts;
#pragma omp teams num_teams(3)
#pragma omp parallel num_threads(2)
    {
      unsigned lower = 0, upper = count - 1, team_upper;
      int is_last, stride;
      __kmpc_dist_for_static_init_4u(NULL, 0, STATIC, &is_last, &lower, &upper, &team_upper,
                                     &stride, 1, 0);
      for (unsigned i = lower; i != upper + 1; i++) runs[i]++;
      if (is_last) CHECK(upper == count - 1 && team_upper == upper && lasts++ == 0);
    }
    for (unsigned i = 0; i < MOST; i++) CHECK(atomic_exchange(&runs[i], 0) == (i < count));
    CHECK(atomic_exchange(&lasts, 0) == (count > 0));
  }
}

static void allocator_traits_have_the_numbers_of_openmp_6(void) {
  enum { DEFAULT_SPACE = 99, ALL = 19, ATOMIC_SCOPE = 13 };
  omp_alloctrait_t traits[] = {
      {omp_atk_access, ALL}, {ATOMIC_SCOPE, ALL}, {omp_atk_alignment, 512}};
  omp_allocator_handle_t allocator = omp_init_allocator(DEFAULT_SPACE, 3, traits);
  CHECK(allocator != omp_null_allocator);
  CHECK((uintptr_t)omp_alloc(1, allocator) % 512 == 0);
}

static void ask_strictly(int threads, int severity) {
  __kmpc_push_num_threads_strict(NULL, 0, threads, severity, "too few");
#pragma omp parallel
#pragma omp single
  printf("%d threads\n", omp_get_num_threads());
}

int main(int argc, char **argv) {
  if (argc == 3) {
    ask_strictly(atoi(argv[1]), strcmp(argv[2], "fatal") == 0 ? FATAL : WARNING);
    // The modifier holds for one region.
#pragma omp parallel num_threads(MOST)
    CHECK(omp_in_parallel());
    return 0;
  }
  CASE(a_static_loop_may_be_empty);
  CASE(a_distributed_loop_runs_each_iteration_once);
  CASE(allocator_traits_have_the_numbers_of_openmp_6);
}
