// Runs one kernel with a short loop and with a long one, and prints where it ran.
#include <omp.h>
#include <stdio.h>

int main(void) {
  int on_host = -1;
  for (int length = 10; length < 1000000; length *= 10000) {
#pragma omp target teams distribute parallel for map(on_host) ompx_dyn_cgroup_mem(length / 100)
    for (int i = 0; i < length; i++)
      if (i == 0) on_host = omp_is_initial_device();
  }
  printf("%d device, ran on the %s\n", omp_get_num_devices(), on_host ? "host" : "GPU");
}
