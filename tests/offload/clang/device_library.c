// For the mock GPU: what a cubin has beside the kernel of long_loop.c, whose name is KERNEL.
#include <stdio.h>

struct {
  char state_machine, may_nest, mode;
  int threads[2], teams[2], record_size, records;
  void *pointers[2];
} configuration __asm__(KERNEL "_kernel_environment") = {0, 0, 2, {1, 128}, {0, 0}, 8, 1024};

struct {
  unsigned debug, devices, number, shared_bytes;
  unsigned long frequency, indirect_table, indirect_count, warps;
} device __asm__("__omp_rtl_device_environment");

typedef void Routine(void);

static void early(void) { printf("%u device, %lu warps\n", device.devices, device.warps); }
static void late(void) { puts("constructed"); }
static void last(void) { puts("destroyed"); }

Routine *__init_array_object_a_65535 = late, *__init_array_object_b_200 = early;
Routine *__fini_array_object_a_65535 = last;
Routine **__init_array_start, **__init_array_end, **__fini_array_start, **__fini_array_end;

void nvptx$device$init(void) {
  for (Routine **each = __init_array_start; each < __init_array_end; each++) (*each)();
}

void nvptx$device$fini(void) {
  for (Routine **each = __fini_array_end; each > __fini_array_start;) (*--each)();
}
