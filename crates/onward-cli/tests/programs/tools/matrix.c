// A tool that calls every OpenMP routine from every callback, and from its start-up and shutdown.
// It prints the numbers of the callbacks that did so.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp-tools.h>
#include <stdatomic.h>

#include "workload.h"

// By name, since no compiler's header and library have all of them. Every argument is a word.
#define CALL(name, ...) call(#name, (long[14]){__VA_ARGS__})
#define AT(pointer) (long)(pointer)

static long call(const char *name, const long *a) {
  long (*routine)() = dlsym(RTLD_DEFAULT, name);
  if (!routine) fail(0, name);
  return routine(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12],
                 a[13]);
}

// Each callback calls the routines this often on each thread, which reaches both of its endpoints.
enum { CALLS_PER_THREAD = 4, EVENTS = 200 };

static omp_event_handle_t events[EVENTS];
static atomic_int events_left, round_number;
static atomic_ulong seen;

static void fulfil_an_event(void) {
  int left = events_left;
  while (left && !atomic_compare_exchange_weak(&events_left, &left, left - 1)) {}
  if (left) CALL(omp_fulfill_event, events[left - 1]);
}

static void ask_about_teams(void) {
  int level = CALL(omp_get_level);
  CHECK((int)CALL(omp_get_ancestor_thread_num, level) == (int)CALL(omp_get_thread_num));
  CHECK((int)CALL(omp_get_team_size, level) == (int)CALL(omp_get_num_threads));
  CHECK((int)CALL(omp_get_team_size, 0) == 1);
  CHECK(((int)CALL(omp_get_active_level) > 0) == (int)CALL(omp_in_parallel));
  CHECK((int)CALL(omp_get_team_num) < (int)CALL(omp_get_num_teams));
  CALL(omp_in_final), CALL(omp_in_explicit_task), CALL(omp_get_wtime), CALL(omp_get_wtick);
}

static void use_controls(void) {
  int kind, chunk;
  CALL(omp_set_num_threads, CALL(omp_get_max_threads));
  CALL(omp_set_dynamic, CALL(omp_get_dynamic));
  int levels = CALL(omp_get_max_active_levels);
  CALL(omp_set_nested, CALL(omp_get_nested)), CALL(omp_set_max_active_levels, levels);
  CALL(omp_get_schedule, AT(&kind), AT(&chunk)), CALL(omp_set_schedule, kind, chunk);
  CALL(omp_set_num_teams, CALL(omp_get_max_teams));
  CALL(omp_set_teams_thread_limit, CALL(omp_get_teams_thread_limit));
  CALL(omp_get_thread_limit), CALL(omp_get_supported_active_levels), CALL(omp_get_cancellation);
  CALL(omp_get_max_task_priority), CALL(omp_display_env, 1);
  CHECK((int)CALL(omp_pause_resource, 1, CALL(omp_get_initial_device)) &&
        (int)CALL(omp_pause_resource_all, 2));
  CALL(omp_control_tool, 3);
}

static void use_places(void) {
  char text[256];
  int numbers[4096];
  CALL(omp_get_num_procs), CALL(omp_get_proc_bind), CALL(omp_get_num_places),
      CALL(omp_get_place_num);
  CALL(omp_get_place_num_procs, 0), CALL(omp_get_place_proc_ids, 0, AT(numbers));
  CALL(omp_get_partition_num_places), CALL(omp_get_partition_place_nums, AT(numbers));
  CALL(omp_get_affinity_format, AT(text), sizeof text),
      CALL(omp_set_affinity_format, AT("%L %n %a"));
  CALL(omp_capture_affinity, AT(text), sizeof text), CALL(omp_display_affinity);
}

static void use_locks(void) {
  long lock[2], at = AT(lock);
  CALL(omp_init_lock, at), CALL(omp_set_lock, at), CALL(omp_unset_lock, at),
      CALL(omp_destroy_lock, at);
  CALL(omp_init_lock_with_hint, at, 1);
  CHECK((int)CALL(omp_test_lock, at) == 1);
  CALL(omp_unset_lock, at), CALL(omp_destroy_lock, at);
  CALL(omp_init_nest_lock, at), CALL(omp_destroy_nest_lock, at);
  CALL(omp_init_nest_lock_with_hint, at, 1), CALL(omp_set_nest_lock, at);
  CHECK((int)CALL(omp_test_nest_lock, at) == 2);
  CALL(omp_unset_nest_lock, at), CALL(omp_unset_nest_lock, at), CALL(omp_destroy_nest_lock, at);
}

static void use_memory(void) {
  long allocator = CALL(omp_init_allocator);
  CALL(omp_set_default_allocator, CALL(omp_get_default_allocator));
  CALL(omp_free, CALL(omp_realloc, CALL(omp_alloc, 8, allocator), 64, allocator));
  CALL(omp_free, CALL(omp_calloc, 2, 8)), CALL(omp_free, CALL(omp_aligned_alloc, 64, 64));
  CALL(omp_free, CALL(omp_aligned_calloc, 64, 2, 64)), CALL(omp_destroy_allocator, allocator);
}

static void use_devices(void) {
  static const size_t one = 1, zero = 0;
  long host = (int)CALL(omp_get_initial_device), from = AT(&one);
  long block = CALL(omp_target_alloc, 8, host);
  CALL(omp_set_default_device, CALL(omp_get_default_device));
  CALL(omp_get_num_devices), CALL(omp_get_device_num), CALL(omp_is_initial_device);
  CALL(omp_get_device_from_uid, CALL(omp_get_uid_from_device, host));
  CALL(omp_target_memcpy, block, from, 8, 0, 0, host, host);
  CALL(omp_target_memcpy_rect, block, from, 8, 1, from, AT(&zero), AT(&zero), from, from, host,
       host);
  CHECK(*(size_t *)block == 1);
  // In a callback, these are done when they return.
  CALL(omp_target_memset, block, 1, 8, host), CALL(omp_target_memset_async, block, 0, 8, host);
  CALL(omp_target_memcpy_async, block, from, 8, 0, 0, host, host);
  CALL(omp_target_memcpy_rect_async, block, from, 8, 1, from, AT(&zero), AT(&zero), from, from,
       host, host);
  CHECK(*(size_t *)block == 1);
  CALL(omp_target_is_present, block, host), CALL(omp_target_is_accessible, block, 8, host);
  CALL(omp_target_associate_ptr, from, block, 8, 0, host),
      CALL(omp_target_disassociate_ptr, from, host);
  CALL(omp_get_mapped_ptr, block, host), CALL(omp_target_free, block, host);
  CALL(omp_get_num_interop_properties), CALL(omp_get_interop_name, 0, -1),
      CALL(omp_get_interop_rc_desc);
  CALL(omp_get_interop_int, 0, -1), CALL(omp_get_interop_ptr, 0, -1),
      CALL(omp_get_interop_str, 0, -1);
  CALL(omp_get_interop_type_desc, 0, -1);
}

static void call_everything(void) {
  ask_about_teams(), use_controls(), use_places(), use_locks(), use_memory(), use_devices(),
      fulfil_an_event();
}

static int on_event(int event) {
  static _Thread_local int calls[2][ompt_callback_error + 1];
  if (calls[round_number][event]++ < CALLS_PER_THREAD) call_everything();
  seen |= 1ul << event;
  return 0;
}

#define EACH_EVENT(X) \
  X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(11) X(16) X(17) X(18) X(19) X(20) X(21) \
  X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31) X(32) X(37)
#define DEFINE(event) static int on_##event(void) { return on_event(event); }
#define REGISTER(event) CHECK(set_callback(event, (ompt_callback_t)on_##event) == ompt_set_always);

EACH_EVENT(DEFINE)

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  ompt_set_callback_t set_callback = (ompt_set_callback_t)lookup("ompt_set_callback");
  EACH_EVENT(REGISTER)
  call_everything();
  return 1;
}

static void finalize(ompt_data_t *data) {
  call_everything();
  printf("callbacks:");
  for (int event = 0; event <= ompt_callback_error; event++)
    if (seen >> event & 1) printf(" %d", event);
  puts("");
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  call_everything();
  return &tool;
}

static void run_everything(void) {
  workload();
#pragma omp parallel num_threads(2)
  {
#pragma omp cancel parallel
  }
#pragma omp error at(execution) severity(warning)
  CHECK((int)CALL(omp_control_tool, 3) == 0);
}

int main(void) {
  run_everything();
  // Once more, with events for the callbacks to fulfil.
  for (int i = 0; i < EVENTS; i++) {
    omp_event_handle_t event;
#pragma omp task detach(event)
    effect++;
    events[i] = event;
  }
  events_left = EVENTS, round_number = 1;
  run_everything();
  while (events_left) fulfil_an_event();
#pragma omp taskwait
}
