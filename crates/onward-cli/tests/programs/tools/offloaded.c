// Runs regions on the devices of LLVM's libomptarget, with a tool that counts them.
#include <omp-tools.h>
#include <omp.h>
#include <stdio.h>

enum { COUNT = 1000 };

static _Atomic int targets;

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint) {
  targets += kind == ompt_target && endpoint == ompt_scope_begin;
}

static int initialize(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
  ((ompt_set_callback_t)lookup("ompt_set_callback"))(ompt_callback_target,
                                                     (ompt_callback_t)on_target);
  return 1;
}

static void finalize(ompt_data_t *data) { printf("the tool saw %d regions\n", targets); }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return &tool;
}

int main(void) {
  int values[COUNT], copied = 1, sum = 0, later = 0, host = omp_get_initial_device();
  printf("has devices: %d\n", host > 0 && host == omp_get_num_devices());
#pragma omp target teams distribute parallel for map(from : values) reduction(+ : sum)
  for (int i = 0; i < COUNT; i++) sum += values[i] = i;
#pragma omp target map(to : copied)
  copied = 2;
  printf("sum %d, last %d, host's copy %d\n", sum, values[COUNT - 1], copied);
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp target nowait map(tofrom : later) depend(out : later)
    later = 20;
#pragma omp task depend(inout : later)
    later++;
  }
  int *block = omp_target_alloc(sizeof later, 0), back = 0;
  omp_target_memcpy(block, &later, sizeof later, 0, 0, 0, host);
#pragma omp target is_device_ptr(block)
  *block *= 2;
  omp_target_memcpy_async(&back, block, sizeof back, 0, 0, host, 0, 0, NULL);
#pragma omp taskwait
  omp_target_free(block, 0);
#pragma omp target data map(to : values)
  printf("back %d, present %d\n", back,
         omp_target_is_present(values, 0) && omp_get_mapped_ptr(values, 0));
}
