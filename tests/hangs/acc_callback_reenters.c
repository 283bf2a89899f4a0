// build: gcc -g -O1 -fopenacc -foffload=disable $SRC -o $OUT
// run: $OUT
// expect: finishes
// system: named:*
// cause: libgomp fires the device-init profiling callback while it holds its device lock, and the
//   callback calls acc_get_num_devices, which takes that lock.
#include <acc_prof.h>
#include <openacc.h>
#include <stdio.h>

static void on_device_init(acc_prof_info *prof, acc_event_info *event, acc_api_info *api) {
  int devices = acc_get_num_devices(acc_device_host); // STUCK
  printf("profiling %d device(s)\n", devices);
}

int main(void) {
  float x[64];
  acc_prof_register(acc_ev_device_init_start, on_device_init, acc_reg);
  acc_init(acc_device_host);
#pragma acc parallel loop copyout(x)
  for (int i = 0; i < 64; i++) x[i] = 2.0f * i;
  printf("%g\n", x[63]);
}
