// A profiler that prints the number of each event, and the bytes of each copy. While the device
// starts, it also checks what it and another thread are told.
#include <acc_prof.h>
#include <assert.h>
#include <pthread.h>
#include <stdio.h>

static void print(acc_prof_info *profile, acc_event_info *event, acc_api_info *api) {
  acc_event_t type = profile->event_type;
  printf("%d", type);
  if (type == acc_ev_enqueue_upload_start || type == acc_ev_enqueue_download_start)
    printf(":%zu", event->data_event.bytes);
  putchar(' ');
}

static void *ask(void *unused) {
  assert(acc_get_device_type() == acc_device_not_host);
  return 0;
}

static void starting(acc_prof_info *profile, acc_event_info *event, acc_api_info *api) {
  assert(acc_get_device_type() == acc_device_none);
  pthread_t other;
  assert(!pthread_create(&other, 0, ask, 0) && !pthread_join(other, 0));
  acc_shutdown(acc_device_default);
}

void acc_register_library(acc_prof_reg add, acc_prof_reg remove, acc_prof_lookup_func look_up) {
  assert(look_up("acc_get_device_type") == (acc_query_fn)acc_get_device_type);
  add(acc_ev_device_init_start, starting, acc_reg);
  for (acc_event_t event = acc_ev_none + 1; event < acc_ev_last; event++)
    add(event, print, acc_reg);
}
