// A tool that says its NAME as it starts and finishes, or that DECLINES. With MAIN, also a program.
#include <omp-tools.h>
#include <stdio.h>

#ifdef NAME
static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  data->value = 7;
  return printf("%s starts\n", NAME);
}

static void finalize(ompt_data_t *data) { printf("%s finishes with %d\n", NAME, (int)data->value); }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return DECLINES ? NULL : &tool;
}
#endif

#ifdef MAIN
int main(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
  puts("the program runs");
}
#endif
