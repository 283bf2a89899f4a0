// build: mkdir $OUT.d && gcc -shared -fPIC $(dirname $SRC)/../offload/mock_cuda.c
//   -Wl,-soname,libcuda.so.1 -o $OUT.d/libcuda.so.1 && gcc -g -O1 -fopenacc -foffload=disable $SRC
//   -Wl,--no-as-needed $OUT.d/libcuda.so.1 -Wl,-rpath,$OUT.d -o $OUT
// run: env CUDA_CACHE_DISABLE=1 $OUT
// expect: suspected:stalled
// says: GPU's region at acc_wait_for_gpu_region.c:14
// cause: The host waits for a queue whose kernel never ends. A mock stands in for the CUDA driver,
//   and the tables for those that GCC makes.
#include <stddef.h>

void GOMP_offload_register_ver(unsigned, const void *, int, const void *);
void GOACC_parallel_keyed(int, void (*)(void *), size_t, void **, size_t *, unsigned short *, ...);

static void region(void *arguments) {}

int main(void) {
  enum { VERSION = 0x10001, NVIDIA = 5, ASYNC_7 = 2 << 28 | 7 };
  static void *regions[] = {region}, *host[] = {regions, regions + 1, 0, 0};
  static struct { const char *name; short size[3]; } kernel = {"endless", {1, 1, 32}};
  static struct { void *start; unsigned count; } device[] = {{0}, {0}, {&kernel, 1}};
  GOMP_offload_register_ver(VERSION, host, NVIDIA, device);
  GOACC_parallel_keyed(-1, region, 0, 0, 0, 0, ASYNC_7, 0);
#pragma acc wait(7) // STUCK
}
