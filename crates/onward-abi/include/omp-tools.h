/* The types of OMPT, the tool interface of OpenMP 5.2.
 *
 * The standard fixes every name, value and layout here, so a tool that is built with this header
 * also runs on other runtimes. OMPD, the interface for debuggers, is not part of it. */

#ifndef ONWARD_OMP_TOOLS_H
#define ONWARD_OMP_TOOLS_H

#include <omp.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Basic types ---- */

typedef uint64_t ompt_id_t;
typedef uint64_t ompt_wait_id_t;
typedef uint64_t ompt_hwid_t;
typedef uint64_t ompt_device_time_t;
typedef uint64_t ompt_buffer_cursor_t;
typedef void ompt_device_t;
typedef void ompt_buffer_t;

/* A word that the tool owns, in each thread, region and task. It starts as zero. */
typedef union ompt_data_t {
  uint64_t value;
  void *ptr;
} ompt_data_t;

/* A task's own frames lie between these two. The flags are ompt_frame_flag_t. */
typedef struct ompt_frame_t {
  ompt_data_t exit_frame;
  ompt_data_t enter_frame;
  int exit_frame_flags;
  int enter_frame_flags;
} ompt_frame_t;

#define ompt_data_none {0}
#define ompt_id_none 0
#define ompt_wait_id_none 0
#define ompt_hwid_none 0
#define ompt_time_none 0
#define ompt_addr_none ~0
#define ompt_mutex_impl_none 0

/* ---- Enumerations ---- */

typedef enum ompt_callbacks_t {
  ompt_callback_thread_begin = 1,
  ompt_callback_thread_end = 2,
  ompt_callback_parallel_begin = 3,
  ompt_callback_parallel_end = 4,
  ompt_callback_task_create = 5,
  ompt_callback_task_schedule = 6,
  ompt_callback_implicit_task = 7,
  ompt_callback_target = 8,
  ompt_callback_target_data_op = 9,
  ompt_callback_target_submit = 10,
  ompt_callback_control_tool = 11,
  ompt_callback_device_initialize = 12,
  ompt_callback_device_finalize = 13,
  ompt_callback_device_load = 14,
  ompt_callback_device_unload = 15,
  ompt_callback_sync_region_wait = 16,
  ompt_callback_mutex_released = 17,
  ompt_callback_dependences = 18,
  ompt_callback_task_dependence = 19,
  ompt_callback_work = 20,
  ompt_callback_master = 21,
  ompt_callback_masked = 21,
  ompt_callback_target_map = 22,
  ompt_callback_sync_region = 23,
  ompt_callback_lock_init = 24,
  ompt_callback_lock_destroy = 25,
  ompt_callback_mutex_acquire = 26,
  ompt_callback_mutex_acquired = 27,
  ompt_callback_nest_lock = 28,
  ompt_callback_flush = 29,
  ompt_callback_cancel = 30,
  ompt_callback_reduction = 31,
  ompt_callback_dispatch = 32,
  ompt_callback_target_emi = 33,
  ompt_callback_target_data_op_emi = 34,
  ompt_callback_target_submit_emi = 35,
  ompt_callback_target_map_emi = 36,
  ompt_callback_error = 37
} ompt_callbacks_t;

/* How often the runtime will call a callback that has been registered. */
typedef enum ompt_set_result_t {
  ompt_set_error = 0,
  ompt_set_never = 1,
  ompt_set_impossible = 2,
  ompt_set_sometimes = 3,
  ompt_set_sometimes_paired = 4,
  ompt_set_always = 5
} ompt_set_result_t;

typedef enum ompt_thread_t {
  ompt_thread_initial = 1,
  ompt_thread_worker = 2,
  ompt_thread_other = 3,
  ompt_thread_unknown = 4
} ompt_thread_t;

typedef enum ompt_scope_endpoint_t {
  ompt_scope_begin = 1,
  ompt_scope_end = 2,
  ompt_scope_beginend = 3
} ompt_scope_endpoint_t;

typedef enum ompt_state_t {
  ompt_state_work_serial = 0x000,
  ompt_state_work_parallel = 0x001,
  ompt_state_work_reduction = 0x002,
  ompt_state_wait_barrier = 0x010,
  ompt_state_wait_barrier_implicit_parallel = 0x011,
  ompt_state_wait_barrier_implicit_workshare = 0x012,
  ompt_state_wait_barrier_implicit = 0x013,
  ompt_state_wait_barrier_explicit = 0x014,
  ompt_state_wait_barrier_implementation = 0x015,
  ompt_state_wait_barrier_teams = 0x016,
  ompt_state_wait_taskwait = 0x020,
  ompt_state_wait_taskgroup = 0x021,
  ompt_state_wait_mutex = 0x040,
  ompt_state_wait_lock = 0x041,
  ompt_state_wait_critical = 0x042,
  ompt_state_wait_atomic = 0x043,
  ompt_state_wait_ordered = 0x044,
  ompt_state_wait_target = 0x080,
  ompt_state_wait_target_map = 0x081,
  ompt_state_wait_target_update = 0x082,
  ompt_state_idle = 0x100,
  ompt_state_overhead = 0x101,
  ompt_state_undefined = 0x102
} ompt_state_t;

/* Whose frame it is, combined with what kind of address stands for it. */
typedef enum ompt_frame_flag_t {
  ompt_frame_runtime = 0x00,
  ompt_frame_application = 0x01,
  ompt_frame_cfa = 0x10,
  ompt_frame_framepointer = 0x20,
  ompt_frame_stackaddress = 0x30
} ompt_frame_flag_t;

typedef enum ompt_parallel_flag_t {
  ompt_parallel_invoker_program = 0x00000001,
  ompt_parallel_invoker_runtime = 0x00000002,
  ompt_parallel_league = 0x40000000,
  ompt_parallel_team = 0x80000000
} ompt_parallel_flag_t;

typedef enum ompt_task_flag_t {
  ompt_task_initial = 0x00000001,
  ompt_task_implicit = 0x00000002,
  ompt_task_explicit = 0x00000004,
  ompt_task_target = 0x00000008,
  ompt_task_taskwait = 0x00000010,
  ompt_task_undeferred = 0x08000000,
  ompt_task_untied = 0x10000000,
  ompt_task_final = 0x20000000,
  ompt_task_mergeable = 0x40000000,
  ompt_task_merged = 0x80000000
} ompt_task_flag_t;

/* Why a thread leaves a task. */
typedef enum ompt_task_status_t {
  ompt_task_complete = 1,
  ompt_task_yield = 2,
  ompt_task_cancel = 3,
  ompt_task_detach = 4,
  ompt_task_early_fulfill = 5,
  ompt_task_late_fulfill = 6,
  ompt_task_switch = 7,
  ompt_taskwait_complete = 8
} ompt_task_status_t;

typedef enum ompt_dependence_type_t {
  ompt_dependence_type_in = 1,
  ompt_dependence_type_out = 2,
  ompt_dependence_type_inout = 3,
  ompt_dependence_type_mutexinoutset = 4,
  ompt_dependence_type_source = 5,
  ompt_dependence_type_sink = 6,
  ompt_dependence_type_inoutset = 7,
  ompt_dependence_type_out_all_memory = 34,
  ompt_dependence_type_inout_all_memory = 35
} ompt_dependence_type_t;

typedef enum ompt_work_t {
  ompt_work_loop = 1,
  ompt_work_sections = 2,
  ompt_work_single_executor = 3,
  ompt_work_single_other = 4,
  ompt_work_workshare = 5,
  ompt_work_distribute = 6,
  ompt_work_taskloop = 7,
  ompt_work_scope = 8,
  ompt_work_loop_static = 10,
  ompt_work_loop_dynamic = 11,
  ompt_work_loop_guided = 12,
  ompt_work_loop_other = 13
} ompt_work_t;

typedef enum ompt_dispatch_t {
  ompt_dispatch_iteration = 1,
  ompt_dispatch_section = 2,
  ompt_dispatch_ws_loop_chunk = 3,
  ompt_dispatch_taskloop_chunk = 4,
  ompt_dispatch_distribute_chunk = 5
} ompt_dispatch_t;

/* Onward never reports the first two, which OpenMP 5.1 replaced by finer kinds. */
typedef enum ompt_sync_region_t {
  ompt_sync_region_barrier = 1,
  ompt_sync_region_barrier_implicit = 2,
  ompt_sync_region_barrier_explicit = 3,
  ompt_sync_region_barrier_implementation = 4,
  ompt_sync_region_taskwait = 5,
  ompt_sync_region_taskgroup = 6,
  ompt_sync_region_reduction = 7,
  ompt_sync_region_barrier_implicit_workshare = 8,
  ompt_sync_region_barrier_implicit_parallel = 9,
  ompt_sync_region_barrier_teams = 10
} ompt_sync_region_t;

typedef enum ompt_mutex_t {
  ompt_mutex_lock = 1,
  ompt_mutex_test_lock = 2,
  ompt_mutex_nest_lock = 3,
  ompt_mutex_test_nest_lock = 4,
  ompt_mutex_critical = 5,
  ompt_mutex_atomic = 6,
  ompt_mutex_ordered = 7
} ompt_mutex_t;

/* A construct, combined with what has happened to it. */
typedef enum ompt_cancel_flag_t {
  ompt_cancel_parallel = 0x01,
  ompt_cancel_sections = 0x02,
  ompt_cancel_loop = 0x04,
  ompt_cancel_taskgroup = 0x08,
  ompt_cancel_activated = 0x10,
  ompt_cancel_detected = 0x20,
  ompt_cancel_discarded_task = 0x40
} ompt_cancel_flag_t;

typedef enum ompt_severity_t {
  ompt_warning = 1,
  ompt_fatal = 2
} ompt_severity_t;

typedef enum ompt_target_t {
  ompt_target = 1,
  ompt_target_enter_data = 2,
  ompt_target_exit_data = 3,
  ompt_target_update = 4,
  ompt_target_nowait = 9,
  ompt_target_enter_data_nowait = 10,
  ompt_target_exit_data_nowait = 11,
  ompt_target_update_nowait = 12
} ompt_target_t;

typedef enum ompt_target_data_op_t {
  ompt_target_data_alloc = 1,
  ompt_target_data_transfer_to_device = 2,
  ompt_target_data_transfer_from_device = 3,
  ompt_target_data_delete = 4,
  ompt_target_data_associate = 5,
  ompt_target_data_disassociate = 6,
  ompt_target_data_alloc_async = 17,
  ompt_target_data_transfer_to_device_async = 18,
  ompt_target_data_transfer_from_device_async = 19,
  ompt_target_data_delete_async = 20
} ompt_target_data_op_t;

typedef enum ompt_target_map_flag_t {
  ompt_target_map_flag_to = 0x01,
  ompt_target_map_flag_from = 0x02,
  ompt_target_map_flag_alloc = 0x04,
  ompt_target_map_flag_release = 0x08,
  ompt_target_map_flag_delete = 0x10,
  ompt_target_map_flag_implicit = 0x20
} ompt_target_map_flag_t;

/* ---- Starting and finishing ---- */

typedef void (*ompt_interface_fn_t)(void);

/* Gives the entry point with this name, or null. */
typedef ompt_interface_fn_t (*ompt_function_lookup_t)(const char *name);

/* Returns zero if the tool wants nothing more. */
typedef int (*ompt_initialize_t)(ompt_function_lookup_t lookup, int initial_device_num,
    ompt_data_t *tool_data);

typedef void (*ompt_finalize_t)(ompt_data_t *tool_data);

typedef struct ompt_start_tool_result_t {
  ompt_initialize_t initialize;
  ompt_finalize_t finalize;
  ompt_data_t tool_data;
} ompt_start_tool_result_t;

/* The tool defines this. It returns null to decline. */
__attribute__((visibility("default")))
ompt_start_tool_result_t *ompt_start_tool(unsigned int omp_version, const char *runtime_version);

/* ---- Callbacks on the host ---- */

/* Any callback is cast to this, to be registered. `codeptr_ra` is a return address, or null. */
typedef void (*ompt_callback_t)(void);

typedef struct ompt_dependence_t {
  ompt_data_t variable;
  ompt_dependence_type_t dependence_type;
} ompt_dependence_t;

/* What `instance` points to when a chunk is dispatched. */
typedef struct ompt_dispatch_chunk_t {
  uint64_t start;
  uint64_t iterations;
} ompt_dispatch_chunk_t;

typedef void (*ompt_callback_thread_begin_t)(ompt_thread_t type, ompt_data_t *thread);

typedef void (*ompt_callback_thread_end_t)(ompt_data_t *thread);

typedef void (*ompt_callback_parallel_begin_t)(ompt_data_t *encountering_task,
    const ompt_frame_t *encountering_frame, ompt_data_t *parallel, unsigned int requested,
    int flags, const void *codeptr_ra);

typedef void (*ompt_callback_parallel_end_t)(ompt_data_t *parallel, ompt_data_t *encountering_task,
    int flags, const void *codeptr_ra);

/* `parallel` is null at the end. */
typedef void (*ompt_callback_implicit_task_t)(ompt_scope_endpoint_t endpoint,
    ompt_data_t *parallel, ompt_data_t *task, unsigned int actual_parallelism, unsigned int index,
    int flags);

typedef void (*ompt_callback_task_create_t)(ompt_data_t *encountering_task,
    const ompt_frame_t *encountering_frame, ompt_data_t *new_task, int flags, int has_dependences,
    const void *codeptr_ra);

typedef void (*ompt_callback_task_schedule_t)(ompt_data_t *prior, ompt_task_status_t status,
    ompt_data_t *next);

typedef void (*ompt_callback_dependences_t)(ompt_data_t *task, const ompt_dependence_t *list,
    int count);

typedef void (*ompt_callback_task_dependence_t)(ompt_data_t *source_task, ompt_data_t *sink_task);

typedef void (*ompt_callback_work_t)(ompt_work_t type, ompt_scope_endpoint_t endpoint,
    ompt_data_t *parallel, ompt_data_t *task, uint64_t count, const void *codeptr_ra);

typedef void (*ompt_callback_dispatch_t)(ompt_data_t *parallel, ompt_data_t *task,
    ompt_dispatch_t kind, ompt_data_t instance);

typedef void (*ompt_callback_masked_t)(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
    ompt_data_t *task, const void *codeptr_ra);

typedef ompt_callback_masked_t ompt_callback_master_t;

/* Also for sync_region_wait and reduction. */
typedef void (*ompt_callback_sync_region_t)(ompt_sync_region_t kind,
    ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task,
    const void *codeptr_ra);

/* Also for lock_init. */
typedef void (*ompt_callback_mutex_acquire_t)(ompt_mutex_t kind, unsigned int hint,
    unsigned int impl, ompt_wait_id_t wait_id, const void *codeptr_ra);

/* For mutex_acquired, mutex_released and lock_destroy. */
typedef void (*ompt_callback_mutex_t)(ompt_mutex_t kind, ompt_wait_id_t wait_id,
    const void *codeptr_ra);

typedef void (*ompt_callback_nest_lock_t)(ompt_scope_endpoint_t endpoint, ompt_wait_id_t wait_id,
    const void *codeptr_ra);

typedef void (*ompt_callback_flush_t)(ompt_data_t *thread, const void *codeptr_ra);

typedef void (*ompt_callback_cancel_t)(ompt_data_t *task, int flags, const void *codeptr_ra);

typedef int (*ompt_callback_control_tool_t)(uint64_t command, uint64_t modifier, void *argument,
    const void *codeptr_ra);

typedef void (*ompt_callback_error_t)(ompt_severity_t severity, const char *message, size_t length,
    const void *codeptr_ra);

/* ---- Callbacks about devices ---- */

typedef void (*ompt_callback_device_initialize_t)(int device_num, const char *type,
    ompt_device_t *device, ompt_function_lookup_t lookup, const char *documentation);

typedef void (*ompt_callback_device_finalize_t)(int device_num);

typedef void (*ompt_callback_device_load_t)(int device_num, const char *file,
    int64_t offset_in_file, void *vma_in_file, size_t bytes, void *host_address,
    void *device_address, uint64_t module_id);

typedef void (*ompt_callback_device_unload_t)(int device_num, uint64_t module_id);

typedef void (*ompt_callback_target_t)(ompt_target_t kind, ompt_scope_endpoint_t endpoint,
    int device_num, ompt_data_t *task, ompt_id_t target_id, const void *codeptr_ra);

typedef void (*ompt_callback_target_emi_t)(ompt_target_t kind, ompt_scope_endpoint_t endpoint,
    int device_num, ompt_data_t *task, ompt_data_t *target_task, ompt_data_t *target,
    const void *codeptr_ra);

typedef void (*ompt_callback_target_data_op_t)(ompt_id_t target_id, ompt_id_t host_op_id,
    ompt_target_data_op_t operation, void *source, int source_device, void *destination,
    int destination_device, size_t bytes, const void *codeptr_ra);

typedef void (*ompt_callback_target_data_op_emi_t)(ompt_scope_endpoint_t endpoint,
    ompt_data_t *target_task, ompt_data_t *target, ompt_id_t *host_op_id,
    ompt_target_data_op_t operation, void *source, int source_device, void *destination,
    int destination_device, size_t bytes, const void *codeptr_ra);

typedef void (*ompt_callback_target_map_t)(ompt_id_t target_id, unsigned int count,
    void **host_addresses, void **device_addresses, size_t *bytes, unsigned int *flags,
    const void *codeptr_ra);

typedef void (*ompt_callback_target_map_emi_t)(ompt_data_t *target, unsigned int count,
    void **host_addresses, void **device_addresses, size_t *bytes, unsigned int *flags,
    const void *codeptr_ra);

typedef void (*ompt_callback_target_submit_t)(ompt_id_t target_id, ompt_id_t host_op_id,
    unsigned int requested_teams);

typedef void (*ompt_callback_target_submit_emi_t)(ompt_scope_endpoint_t endpoint,
    ompt_data_t *target, ompt_id_t *host_op_id, unsigned int requested_teams);

/* ---- What the initialiser's `lookup` gives, each under its name less the `_t` ---- */

typedef ompt_set_result_t (*ompt_set_callback_t)(ompt_callbacks_t event, ompt_callback_t callback);

typedef int (*ompt_get_callback_t)(ompt_callbacks_t event, ompt_callback_t *callback);

typedef void (*ompt_finalize_tool_t)(void);

/* These two count levels outwards from 0, and return 2, or 0 where there is no such level. */
typedef int (*ompt_get_task_info_t)(int level, int *flags, ompt_data_t **task,
    ompt_frame_t **frame, ompt_data_t **parallel, int *thread_num);

typedef int (*ompt_get_parallel_info_t)(int level, ompt_data_t **parallel, int *team_size);

typedef int (*ompt_get_task_memory_t)(void **address, size_t *size, int block);

typedef ompt_data_t *(*ompt_get_thread_data_t)(void);

typedef int (*ompt_get_state_t)(ompt_wait_id_t *wait_id);

typedef uint64_t (*ompt_get_unique_id_t)(void);

/* Start these from ompt_state_undefined and ompt_mutex_impl_none. They return 0 after the last. */
typedef int (*ompt_enumerate_states_t)(int current, int *next, const char **next_name);

typedef int (*ompt_enumerate_mutex_impls_t)(int current, int *next, const char **next_name);

typedef int (*ompt_get_num_procs_t)(void);

typedef int (*ompt_get_proc_id_t)(void);

typedef int (*ompt_get_num_places_t)(void);

typedef int (*ompt_get_place_num_t)(void);

typedef int (*ompt_get_num_devices_t)(void);

/* These two return how many numbers there are, whatever the room. */
typedef int (*ompt_get_place_proc_ids_t)(int place, int room, int *ids);

typedef int (*ompt_get_partition_place_nums_t)(int room, int *places);

typedef int (*ompt_get_target_info_t)(uint64_t *device_num, ompt_id_t *target_id,
    ompt_id_t *host_op_id);

/* ---- Tracing on a device, for runtimes that offer it ---- */

typedef enum ompt_record_t {
  ompt_record_ompt = 1,
  ompt_record_native = 2,
  ompt_record_invalid = 3
} ompt_record_t;

typedef enum ompt_record_native_t {
  ompt_record_native_info = 1,
  ompt_record_native_event = 2
} ompt_record_native_t;

typedef enum ompt_native_mon_flag_t {
  ompt_native_data_motion_explicit = 0x01,
  ompt_native_data_motion_implicit = 0x02,
  ompt_native_kernel_invocation = 0x04,
  ompt_native_kernel_execution = 0x08,
  ompt_native_driver = 0x10,
  ompt_native_runtime = 0x20,
  ompt_native_overhead = 0x40,
  ompt_native_idleness = 0x80
} ompt_native_mon_flag_t;

typedef struct ompt_record_abstract_t {
  ompt_record_native_t rclass;
  const char *type;
  ompt_device_time_t start_time;
  ompt_device_time_t end_time;
  ompt_hwid_t hwid;
} ompt_record_abstract_t;

typedef struct ompt_record_thread_begin_t {
  ompt_thread_t thread_type;
} ompt_record_thread_begin_t;

typedef struct ompt_record_parallel_begin_t {
  ompt_id_t encountering_task_id;
  ompt_id_t parallel_id;
  unsigned int requested_parallelism;
  int flags;
  const void *codeptr_ra;
} ompt_record_parallel_begin_t;

typedef struct ompt_record_parallel_end_t {
  ompt_id_t parallel_id;
  ompt_id_t encountering_task_id;
  int flags;
  const void *codeptr_ra;
} ompt_record_parallel_end_t;

typedef struct ompt_record_work_t {
  ompt_work_t work_type;
  ompt_scope_endpoint_t endpoint;
  ompt_id_t parallel_id;
  ompt_id_t task_id;
  uint64_t count;
  const void *codeptr_ra;
} ompt_record_work_t;

typedef struct ompt_record_dispatch_t {
  ompt_id_t parallel_id;
  ompt_id_t task_id;
  ompt_dispatch_t kind;
  ompt_data_t instance;
} ompt_record_dispatch_t;

typedef struct ompt_record_task_create_t {
  ompt_id_t encountering_task_id;
  ompt_id_t new_task_id;
  int flags;
  int has_dependences;
  const void *codeptr_ra;
} ompt_record_task_create_t;

typedef struct ompt_record_dependences_t {
  ompt_id_t task_id;
  ompt_dependence_t dep;
  int ndeps;
} ompt_record_dependences_t;

typedef struct ompt_record_task_dependence_t {
  ompt_id_t src_task_id;
  ompt_id_t sink_task_id;
} ompt_record_task_dependence_t;

typedef struct ompt_record_task_schedule_t {
  ompt_id_t prior_task_id;
  ompt_task_status_t prior_task_status;
  ompt_id_t next_task_id;
} ompt_record_task_schedule_t;

typedef struct ompt_record_implicit_task_t {
  ompt_scope_endpoint_t endpoint;
  ompt_id_t parallel_id;
  ompt_id_t task_id;
  unsigned int actual_parallelism;
  unsigned int index;
  int flags;
} ompt_record_implicit_task_t;

typedef struct ompt_record_masked_t {
  ompt_scope_endpoint_t endpoint;
  ompt_id_t parallel_id;
  ompt_id_t task_id;
  const void *codeptr_ra;
} ompt_record_masked_t;

typedef struct ompt_record_sync_region_t {
  ompt_sync_region_t kind;
  ompt_scope_endpoint_t endpoint;
  ompt_id_t parallel_id;
  ompt_id_t task_id;
  const void *codeptr_ra;
} ompt_record_sync_region_t;

typedef struct ompt_record_mutex_acquire_t {
  ompt_mutex_t kind;
  unsigned int hint;
  unsigned int impl;
  ompt_wait_id_t wait_id;
  const void *codeptr_ra;
} ompt_record_mutex_acquire_t;

typedef struct ompt_record_mutex_t {
  ompt_mutex_t kind;
  ompt_wait_id_t wait_id;
  const void *codeptr_ra;
} ompt_record_mutex_t;

typedef struct ompt_record_nest_lock_t {
  ompt_scope_endpoint_t endpoint;
  ompt_wait_id_t wait_id;
  const void *codeptr_ra;
} ompt_record_nest_lock_t;

typedef struct ompt_record_flush_t {
  const void *codeptr_ra;
} ompt_record_flush_t;

typedef struct ompt_record_cancel_t {
  ompt_id_t task_id;
  int flags;
  const void *codeptr_ra;
} ompt_record_cancel_t;

typedef struct ompt_record_target_t {
  ompt_target_t kind;
  ompt_scope_endpoint_t endpoint;
  int device_num;
  ompt_id_t task_id;
  ompt_id_t target_id;
  const void *codeptr_ra;
} ompt_record_target_t;

typedef struct ompt_record_target_data_op_t {
  ompt_id_t host_op_id;
  ompt_target_data_op_t optype;
  void *src_addr;
  int src_device_num;
  void *dest_addr;
  int dest_device_num;
  size_t bytes;
  ompt_device_time_t end_time;
  const void *codeptr_ra;
} ompt_record_target_data_op_t;

typedef struct ompt_record_target_map_t {
  ompt_id_t target_id;
  unsigned int nitems;
  void **host_addr;
  void **device_addr;
  size_t *bytes;
  unsigned int *mapping_flags;
  const void *codeptr_ra;
} ompt_record_target_map_t;

typedef struct ompt_record_target_kernel_t {
  ompt_id_t host_op_id;
  unsigned int requested_num_teams;
  unsigned int granted_num_teams;
  ompt_device_time_t end_time;
} ompt_record_target_kernel_t;

typedef struct ompt_record_control_tool_t {
  uint64_t command;
  uint64_t modifier;
  const void *codeptr_ra;
} ompt_record_control_tool_t;

typedef struct ompt_record_error_t {
  ompt_severity_t severity;
  const char *message;
  size_t length;
  const void *codeptr_ra;
} ompt_record_error_t;

typedef struct ompt_record_ompt_t {
  ompt_callbacks_t type;
  ompt_device_time_t time;
  ompt_id_t thread_id;
  ompt_id_t target_id;
  union {
    ompt_record_thread_begin_t thread_begin;
    ompt_record_parallel_begin_t parallel_begin;
    ompt_record_parallel_end_t parallel_end;
    ompt_record_work_t work;
    ompt_record_dispatch_t dispatch;
    ompt_record_task_create_t task_create;
    ompt_record_dependences_t dependences;
    ompt_record_task_dependence_t task_dependence;
    ompt_record_task_schedule_t task_schedule;
    ompt_record_implicit_task_t implicit_task;
    ompt_record_masked_t masked;
    ompt_record_sync_region_t sync_region;
    ompt_record_mutex_acquire_t mutex_acquire;
    ompt_record_mutex_t mutex;
    ompt_record_nest_lock_t nest_lock;
    ompt_record_flush_t flush;
    ompt_record_cancel_t cancel;
    ompt_record_target_t target;
    ompt_record_target_data_op_t target_data_op;
    ompt_record_target_map_t target_map;
    ompt_record_target_kernel_t target_kernel;
    ompt_record_control_tool_t control_tool;
  } record;
} ompt_record_ompt_t;

typedef void (*ompt_callback_buffer_request_t)(int device_num, ompt_buffer_t **buffer,
    size_t *bytes);

typedef void (*ompt_callback_buffer_complete_t)(int device_num, ompt_buffer_t *buffer,
    size_t bytes, ompt_buffer_cursor_t begin, int buffer_owned);

typedef int (*ompt_get_device_num_procs_t)(ompt_device_t *device);

typedef ompt_device_time_t (*ompt_get_device_time_t)(ompt_device_t *device);

typedef double (*ompt_translate_time_t)(ompt_device_t *device, ompt_device_time_t time);

typedef ompt_set_result_t (*ompt_set_trace_ompt_t)(ompt_device_t *device, unsigned int enable,
    unsigned int event);

typedef ompt_set_result_t (*ompt_set_trace_native_t)(ompt_device_t *device, int enable, int flags);

typedef int (*ompt_start_trace_t)(ompt_device_t *device, ompt_callback_buffer_request_t request,
    ompt_callback_buffer_complete_t complete);

typedef int (*ompt_pause_trace_t)(ompt_device_t *device, int begin_pause);

typedef int (*ompt_flush_trace_t)(ompt_device_t *device);

typedef int (*ompt_stop_trace_t)(ompt_device_t *device);

typedef int (*ompt_advance_buffer_cursor_t)(ompt_device_t *device, ompt_buffer_t *buffer,
    size_t size, ompt_buffer_cursor_t current, ompt_buffer_cursor_t *next);

typedef ompt_record_t (*ompt_get_record_type_t)(ompt_buffer_t *buffer,
    ompt_buffer_cursor_t current);

typedef ompt_record_ompt_t *(*ompt_get_record_ompt_t)(ompt_buffer_t *buffer,
    ompt_buffer_cursor_t current);

typedef void *(*ompt_get_record_native_t)(ompt_buffer_t *buffer, ompt_buffer_cursor_t current,
    ompt_id_t *host_op_id);

typedef ompt_record_abstract_t *(*ompt_get_record_abstract_t)(void *native_record);

/* ---- omp_control_tool, which the omp.h of a GCC without OMPT lacks ---- */

#if defined _OMP_H && !__has_include_next(<omp-tools.h>)

typedef enum omp_control_tool_t {
  omp_control_tool_start = 1,
  omp_control_tool_pause = 2,
  omp_control_tool_flush = 3,
  omp_control_tool_end = 4
} omp_control_tool_t;

typedef enum omp_control_tool_result_t {
  omp_control_tool_notool = -2,
  omp_control_tool_nocallback = -1,
  omp_control_tool_success = 0,
  omp_control_tool_ignored = 1
} omp_control_tool_result_t;

int omp_control_tool(int command, int modifier, void *argument);

#endif

#ifdef __cplusplus
}
#endif

#endif
