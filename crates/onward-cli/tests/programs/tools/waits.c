// Catches a thread in each kind of wait with a signal, and checks what a profiler would learn
// there.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp-tools.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static ompt_get_state_t get_state;
static ompt_get_task_info_t get_task_info;
static ompt_enumerate_states_t enumerate_states;
static _Atomic pthread_t waiter;
static _Atomic ompt_wait_id_t announced_id;
static atomic_int awaited = -1, in_runtime, id_matches, strange_sites;

static void on_signal(int signal) {
  ompt_wait_id_t id;
  ompt_frame_t *frame;
  if (get_state(&id) != awaited) return;
  in_runtime =
      get_task_info(0, NULL, NULL, &frame, NULL, NULL) && frame->enter_frame.value > (uintptr_t)&id;
  id_matches = id && id == announced_id;
  awaited = -1;
}

static void catch_in(int wanted) {
  for (awaited = wanted; awaited != -1; usleep(200)) pthread_kill(waiter, SIGUSR1);
  const char *name;
  for (int state = ompt_state_undefined;
       enumerate_states(state, &state, &name) && state != wanted;) {}
  printf("%s%s%s\n", name, in_runtime ? ", in the runtime" : "",
         id_matches ? ", for the mutex" : "");
}

static void on_acquire(ompt_mutex_t kind, unsigned hint, unsigned impl, ompt_wait_id_t id,
                       const void *site) {
  Dl_info caller, program;
  announced_id = id;
  dladdr(&waiter, &program);
  strange_sites += !dladdr(site, &caller) || caller.dli_fbase != program.dli_fbase;
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  get_state = (ompt_get_state_t)lookup("ompt_get_state");
  get_task_info = (ompt_get_task_info_t)lookup("ompt_get_task_info");
  enumerate_states = (ompt_enumerate_states_t)lookup("ompt_enumerate_states");
  ((ompt_set_callback_t)lookup("ompt_set_callback"))(ompt_callback_mutex_acquire,
                                                     (ompt_callback_t)on_acquire);
  return 1;
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize};
  return &tool;
}

// Thread 0 holds thread 1 up at each construct.
static void hold_up(int watches) {
  static omp_lock_t lock;
  static atomic_int step;
  static omp_event_handle_t event;
  if (watches) omp_init_lock(&lock), omp_set_lock(&lock);
  else waiter = pthread_self();
#pragma omp barrier
  if (watches) catch_in(ompt_state_wait_lock);
  else omp_set_lock(&lock);
  omp_unset_lock(&lock);
  while (!watches && step < 1) usleep(200);
#pragma omp critical
  if (watches) step = 1, catch_in(ompt_state_wait_critical);
#pragma omp for ordered schedule(static, 1)
  for (int i = 0; i < 2; i++) {
    if (watches) catch_in(ompt_state_wait_ordered);
#pragma omp ordered
    step++;
    if (watches) catch_in(ompt_state_wait_barrier_implicit_workshare);
  }
  if (watches) {
    catch_in(ompt_state_wait_taskwait);
    omp_fulfill_event(event);
    catch_in(ompt_state_wait_barrier_implicit_parallel);
  } else {
    omp_event_handle_t own;
#pragma omp task detach(own)
    step++;
    event = own;
#pragma omp taskwait
  }
}

int main(void) {
  signal(SIGUSR1, on_signal);
#pragma omp parallel num_threads(2)
  hold_up(omp_get_thread_num() == 0);
  catch_in(ompt_state_idle);
  return strange_sites;
}
