// Calls every routine from every profiling callback: `every_routine THREADS`. Each pair gets a
// process of its own, since a device starts once, and its name is printed if it hangs or fails.
#include <acc_prof.h>
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// Several times what the slowest GPU takes to start.
enum { WATCHDOG_SECONDS = 25, QUEUE = 3, MOST_THREADS = 16, NEVER_CALLED = 77 };

static void callback(acc_prof_info *, acc_event_info *, acc_api_info *);
static void other_callback(acc_prof_info *p, acc_event_info *e, acc_api_info *a) {}

static __thread struct { char bytes[32], *pointer; } own;
#define DATA own.bytes, sizeof own.bytes
#define TYPE acc_device_default
#define MAPPED(...) (acc_copyin(DATA), __VA_ARGS__, acc_wait(QUEUE), acc_delete_finalize(DATA))
#define ATTACHED(...)                                                                   \
  (own.pointer = own.bytes, acc_copyin(&own, sizeof own), __VA_ARGS__, acc_wait(QUEUE), \
   acc_delete(&own, sizeof own))
#define ALLOCATED(...) \
  ({ void *block = acc_malloc(sizeof own.bytes); __VA_ARGS__; acc_wait(QUEUE); acc_free(block); })
#define POINTER (void **)&own.pointer

static void region(void) {
  int value = 0;
#pragma acc parallel copy(value) async(QUEUE)
  value = 1;
#pragma acc wait
  assert(value == 1);
}

#define ROUTINES(X)                                                                              \
  X(acc_init(TYPE)) X(acc_shutdown(TYPE)) X(acc_get_num_devices(TYPE))                           \
  X(acc_set_device_type(TYPE)) X(acc_get_device_type()) X(acc_set_device_num(0, TYPE))           \
  X(acc_get_device_num(TYPE)) X(acc_get_property(0, TYPE, acc_property_free_memory))             \
  X(acc_get_property_string(0, TYPE, acc_property_name)) X(acc_on_device(acc_device_host))       \
  X(acc_async_test(1)) X(acc_async_test_all()) X(acc_wait(1)) X(acc_wait_async(1, QUEUE))        \
  X(acc_wait_all()) X(acc_wait_all_async(QUEUE)) X(acc_free(acc_malloc(8)))                      \
  X(MAPPED(acc_copyin(DATA))) X(MAPPED(acc_copyin_async(DATA, QUEUE)))                           \
  X(MAPPED(acc_create(DATA))) X(MAPPED(acc_create_async(DATA, QUEUE)))                           \
  X(MAPPED(acc_copyout(DATA))) X(MAPPED(acc_copyout_async(DATA, QUEUE)))                         \
  X(MAPPED(acc_copyout_finalize(DATA))) X(MAPPED(acc_copyout_finalize_async(DATA, QUEUE)))       \
  X(MAPPED(acc_delete(DATA))) X(MAPPED(acc_delete_async(DATA, QUEUE)))                           \
  X(MAPPED(acc_delete_finalize(DATA))) X(MAPPED(acc_delete_finalize_async(DATA, QUEUE)))         \
  X(MAPPED(acc_update_device(DATA))) X(MAPPED(acc_update_device_async(DATA, QUEUE)))             \
  X(MAPPED(acc_update_self(DATA))) X(MAPPED(acc_update_self_async(DATA, QUEUE)))                 \
  X(MAPPED(assert(acc_is_present(DATA))))                                                        \
  X(MAPPED(assert(acc_hostptr(acc_deviceptr(own.bytes)) == own.bytes)))                          \
  X(ALLOCATED(acc_map_data(own.bytes, acc_hostptr(block) ? own.bytes : block, sizeof own.bytes), \
              acc_unmap_data(own.bytes)))                                                        \
  X(ALLOCATED(acc_memcpy_to_device(block, DATA)))                                                \
  X(ALLOCATED(acc_memcpy_to_device_async(block, DATA, QUEUE)))                                   \
  X(ALLOCATED(acc_memcpy_from_device(own.bytes, block, 8)))                                      \
  X(ALLOCATED(acc_memcpy_from_device_async(own.bytes, block, 8, QUEUE)))                         \
  X(ATTACHED(acc_attach(POINTER), acc_detach(POINTER)))                                          \
  X(ATTACHED(acc_attach_async(POINTER, QUEUE), acc_detach_async(POINTER, QUEUE)))                \
  X(ATTACHED(acc_attach(POINTER), acc_detach_finalize(POINTER)))                                 \
  X(ATTACHED(acc_attach(POINTER), acc_detach_finalize_async(POINTER, QUEUE)))                    \
  X(acc_get_current_cuda_device()) X(acc_get_current_cuda_context())                             \
  X(acc_set_cuda_stream(1, acc_get_cuda_stream(1)))                                              \
  X(acc_prof_register(event, other_callback, acc_reg))                                           \
  X(acc_prof_unregister(event, callback, acc_reg)) X(acc_prof_lookup("acc_wait"))                \
  X(acc_register_library(acc_prof_register, acc_prof_unregister, acc_prof_lookup)) X(region())

#define NAME(...) #__VA_ARGS__,
static const char *const names[] = {ROUTINES(NAME)};
static int routine, calls;

static void callback(acc_prof_info *profile, acc_event_info *e, acc_api_info *a) {
  acc_event_t event = profile->event_type;
  int next = 0;
#define CALL(...) if (next++ == routine) (void)(__VA_ARGS__);
  ROUTINES(CALL)
  __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
}

// Gives rise to every event but those of shutting down.
static void *work(void *unused) {
  int data[64] = {0};
#pragma acc data copy(data)
  {
#pragma acc parallel loop async(1)
    for (int i = 0; i < 64; i++) data[i] += i;
#pragma acc wait(1)
#pragma acc update self(data)
    assert(data[63] == 63);
  }
  return 0;
}

static void check_called(void) {
  if (!calls) _exit(NEVER_CALLED);
}

static int try_pair(acc_event_t event, int threads) {
  alarm(WATCHDOG_SECONDS);
  atexit(check_called);
  acc_prof_register(event, callback, acc_reg);
  pthread_t others[MOST_THREADS];
  for (int i = 1; i < threads; i++) assert(!pthread_create(&others[i], 0, work, 0));
  work(0);
  for (int i = 1; i < threads; i++) pthread_join(others[i], 0);
  acc_shutdown(TYPE);
  return 0;
}

int main(int argc, char **argv) {
  int called = 0, failed = 0, count = sizeof names / sizeof *names;
  for (acc_event_t event = acc_ev_none + 1; event < acc_ev_last; event++)
    for (routine = 0; routine < count; routine++) {
      int status;
      if (fork() == 0) return try_pair(event, atoi(argv[1]));
      wait(&status);
      called += status == 0;
      if (status != 0 && WEXITSTATUS(status) != NEVER_CALLED)
        failed++, dprintf(1, "status %#x from event %d: %s\n", status, event, names[routine]);
    }
  double events = 1.0 * called / count;
  printf("every routine returned from %g events, and %d pairs failed\n", events, failed);
}
