// A tool that keeps its own picture of regions and tasks, and holds the runtime's answers against
// it: at every level, in every callback, and from a timer signal until it has as many answers there
// as the argument says.
#define _GNU_SOURCE
#include <omp-tools.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

// Nothing is freed, since a signal may come at any time.
typedef struct Task Task;
typedef struct {
  Task *encountering;
  atomic_int ends, open_tasks, league_members;
} Region;

struct Task {
  Region *region;
  int kind, open_work;
  // These three are filled in when the task starts, `thread` last.
  Task *outer;
  int thread_num;
  ompt_data_t *volatile thread;
};

enum { KINDS = ompt_task_initial | ompt_task_implicit | ompt_task_explicit | ompt_task_target };

static ompt_get_task_info_t get_task_info;
static ompt_get_parallel_info_t get_parallel_info;
static ompt_get_thread_data_t get_thread_data;
static ompt_get_state_t get_state;
static atomic_long samples, open_regions, open_threads, foreign_teams;
static long wanted_samples;
static int asks_about_caller;
static _Thread_local timer_t timer;
static _Thread_local volatile int armed;

// The calling thread's number in each region that it is in, from its tasks so far.
static int callers_number(Task **own, int count, Region *region) {
  for (int i = 0; i < count; i++)
    if (own[i]->region == region) return own[i]->thread_num;
  foreign_teams++;
  return -1;
}

// Returns how many levels there are. Only the innermost task may be unknown to the tool yet.
static int check_levels(void) {
  Task *inner = NULL, *own[64];
  ompt_data_t *data, *parallel, *last_parallel = NULL, *same;
  ompt_frame_t *frame;
  int level = 0, regions = 0, own_count = 0, flags = 0, last_flags = 0, num, size, settled = 1;
  for (int answer; (answer = get_task_info(level, &flags, &data, &frame, &parallel, &num));
       level++) {
    CHECK(answer == 2 && level < 64);
    if (parallel != last_parallel) {
      CHECK(get_parallel_info(regions++, &same, &size) == 2 && same == parallel && num < size);
    }
    // A region is left only through its implicit task.
    CHECK(!level ||
          (parallel == last_parallel) == !(last_flags & (ompt_task_initial | ompt_task_implicit)));
    Task *task = data->ptr;
    CHECK(!inner || inner->outer == task);
    inner = task && task->thread ? task : NULL;
    CHECK(inner || !level);
    settled &= inner != NULL;
    if (task)
      CHECK(task->kind == (flags & KINDS) && task->region == parallel->ptr && !task->region->ends);
    if (inner && task->thread == get_thread_data()) own[own_count++] = task;
    if (inner && !asks_about_caller) CHECK(num == task->thread_num);
    if (settled && asks_about_caller) CHECK(num == callers_number(own, own_count, task->region));
    CHECK(!frame->exit_frame.ptr || frame->enter_frame.value <= frame->exit_frame.value);
    last_parallel = parallel, last_flags = flags;
  }
  CHECK(level ? last_flags == ompt_task_initial
              : get_state(NULL) == ompt_state_idle || get_state(NULL) == ompt_state_work_serial);
  CHECK(!inner || !inner->outer);
  CHECK(!get_parallel_info(regions, NULL, NULL) &&
        !get_task_info(level + 7, NULL, NULL, NULL, NULL, NULL));
  CHECK(!get_parallel_info(-1, NULL, NULL) && !get_task_info(-1, NULL, NULL, NULL, NULL, NULL));
  return level;
}

static Task *task_at(int level) {
  ompt_data_t *data;
  return get_task_info(level, NULL, &data, NULL, NULL, NULL) ? data->ptr : NULL;
}

// One shot at a time, so that the program gets on however long a signal takes. In a virtual
// machine, much less than 20 µs has passed before the handler has returned.
static void arm_timer(void) {
  armed = 1;
  if (samples < wanted_samples)
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000 + samples % 1000}, NULL);
}

static void on_signal(int signal) {
  // An idle worker is left in peace until its next region.
  if ((armed = check_levels())) samples += armed, arm_timer();
}

static void on_thread_begin(ompt_thread_t type, ompt_data_t *thread) {
  open_threads++;
  check_levels();
  struct sigevent event = {
      .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = gettid()};
  CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
}

static void on_thread_end(ompt_data_t *thread) {
  open_threads--;
  check_levels();
}

static void on_parallel_begin(ompt_data_t *encountering, const ompt_frame_t *frame,
                              ompt_data_t *parallel) {
  CHECK(!parallel->ptr && encountering->ptr == task_at(0) && frame->enter_frame.ptr);
  Region *region = calloc(1, sizeof *region);
  region->encountering = encountering->ptr;
  parallel->ptr = region;
  open_regions++;
  check_levels();
}

static void on_parallel_end(ompt_data_t *parallel, ompt_data_t *encountering, int flags) {
  Region *region = parallel->ptr;
  CHECK(region->encountering == encountering->ptr && encountering->ptr == task_at(0));
  CHECK(!region->open_tasks && region->ends++ == 0);
  if (flags & ompt_parallel_league) CHECK(region->league_members == 0x1f);
  open_regions--;
  check_levels();
}

static void start(Task *task, Task *outer, int thread_num) {
  task->outer = outer;
  task->thread_num = thread_num;
  atomic_signal_fence(memory_order_release);
  task->thread = get_thread_data();
}

static Task *create(ompt_data_t *data, Region *region, int flags) {
  CHECK(!data->ptr);
  Task *task = calloc(1, sizeof *task);
  *task = (Task){.region = region, .kind = flags & KINDS};
  region->open_tasks++;
  atomic_signal_fence(memory_order_release);
  return data->ptr = task;
}

static void on_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                             ompt_data_t *data, unsigned size, unsigned index, int flags) {
  if (endpoint == ompt_scope_begin) {
    if (!parallel->ptr) {
      // The region around a thread, or of a `target` construct, has no callbacks of its own.
      CHECK(flags == ompt_task_initial && size == 1 && index == 1);
      Region *region = calloc(1, sizeof *region);
      region->encountering = task_at(1);
      parallel->ptr = region;
    } else if (flags == ompt_task_initial) {
      CHECK(size == 5);
      ((Region *)parallel->ptr)->league_members += 1 << index;
    } else {
      CHECK(index == omp_get_thread_num() && size == omp_get_num_threads());
    }
    Region *region = parallel->ptr;
    start(create(data, region, flags), region->encountering, omp_get_thread_num());
    if (!armed) arm_timer();
  } else {
    Task *task = data->ptr;
    CHECK(!parallel && !task->open_work);
    task->region->open_tasks--;
  }
  CHECK(data->ptr == task_at(0));
  check_levels();
}

static void on_task_create(ompt_data_t *encountering, const ompt_frame_t *frame, ompt_data_t *data,
                           int flags) {
  CHECK(encountering->ptr == task_at(0) && frame->enter_frame.ptr);
  create(data, task_at(0)->region, flags);
  check_levels();
}

static void on_task_schedule(ompt_data_t *prior, ompt_task_status_t status, ompt_data_t *next) {
  if (status == ompt_task_switch) start(next->ptr, prior->ptr, omp_get_thread_num());
  else ((Task *)prior->ptr)->region->open_tasks--;
  check_levels();
}

static void on_sync(int kind, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                    ompt_data_t *task) {
  CHECK(task->ptr == task_at(0) && (!parallel || parallel->ptr == task_at(0)->region));
  check_levels();
}

static void on_work(ompt_work_t type, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                    ompt_data_t *task, uint64_t count, const void *site) {
  on_sync(type, endpoint, parallel, task);
  int *open = &task_at(0)->open_work;
  *open += endpoint == ompt_scope_begin ? 1 : -1;
  CHECK(site && (type == ompt_work_taskloop || *open == (endpoint == ompt_scope_begin)));
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
  get_task_info = (ompt_get_task_info_t)lookup("ompt_get_task_info");
  get_parallel_info = (ompt_get_parallel_info_t)lookup("ompt_get_parallel_info");
  get_thread_data = (ompt_get_thread_data_t)lookup("ompt_get_thread_data");
  get_state = (ompt_get_state_t)lookup("ompt_get_state");
  void *callbacks[ompt_callback_error + 1] = {
      [ompt_callback_thread_begin] = on_thread_begin,
      [ompt_callback_thread_end] = on_thread_end,
      [ompt_callback_parallel_begin] = on_parallel_begin,
      [ompt_callback_parallel_end] = on_parallel_end,
      [ompt_callback_task_create] = on_task_create,
      [ompt_callback_task_schedule] = on_task_schedule,
      [ompt_callback_sync_region] = on_sync,
      [ompt_callback_sync_region_wait] = on_sync,
      [ompt_callback_implicit_task] = on_implicit_task,
      [ompt_callback_work] = on_work,
  };
  for (int event = 1; event <= ompt_callback_error; event++)
    ((ompt_set_callback_t)lookup("ompt_set_callback"))(event,
                                                       callbacks[event] ?: (void *)check_levels);
  return 1;
}

static void finalize(ompt_data_t *data) {
  CHECK(!open_regions && !open_threads && (foreign_teams != 0) == asks_about_caller);
  puts(samples >= wanted_samples ? "consistent" : "too few samples");
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return &tool;
}

int main(int argc, char **argv) {
  wanted_samples = atol(argv[1]);
  asks_about_caller = !strcmp(getenv("ONWARD_OMPT_THREAD_NUM") ?: "", "caller");
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
  for (int round = 0; round < 10 || samples < wanted_samples; round++) workload();
}
