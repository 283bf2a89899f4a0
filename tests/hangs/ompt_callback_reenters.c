// build: clang-19 -g -O1 -fopenmp -rdynamic $SRC -o $OUT
// run: $OUT
// expect: finishes
// system: named:*
// cause: libomp calls the OMPT tool's initializer while it holds its start-up lock, and the
//   initializer calls an OpenMP routine that takes that lock.
#include <omp-tools.h>
#include <omp.h>
#include <stdio.h>

static int tool_start(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  int threads = omp_get_max_threads(); // STUCK
  printf("tracing up to %d threads\n", threads);
  return 1;
}

static void tool_stop(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {tool_start, tool_stop, {0}};
  return &tool;
}

int main(void) {
#pragma omp parallel num_threads(2)
  printf("thread %d\n", omp_get_thread_num());
}
