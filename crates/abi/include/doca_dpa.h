/* The DPA, from the host: contexts, memory, kernels, threads and their queues. */
#ifndef DPA_RS_DOCA_DPA_H
#define DPA_RS_DOCA_DPA_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <dpa_emu_handles.h>

DOCA_BEGIN_C

struct doca_buf;
struct doca_buf;
struct doca_dev;
struct doca_devinfo;
struct doca_dpa;
struct doca_dpa_app;
struct doca_dpa_async_ops;
struct doca_dpa_completion;
struct doca_dpa_eu_affinity;
struct doca_dpa_hash_table;
struct doca_dpa_notification_completion;
struct doca_dpa_tg;
struct doca_dpa_thread;
struct doca_sync_event;

#define DOCA_DPA_COMPLETION_LOG_MAX_USER_DATA 24

/* The type with which the host declares a kernel's entry point. Only the function's address is used. */
typedef void doca_dpa_func_t(void);

/* Succeeds if the device has a DPA. */
doca_error_t doca_dpa_cap_is_supported(const struct doca_devinfo *info);

/* Creates a DPA context. It can be started only on a physical function. */
doca_error_t doca_dpa_create(struct doca_dev *dev, struct doca_dpa **dpa);

/* Starts the DPA context, which loads its app. */
doca_error_t doca_dpa_start(struct doca_dpa *dpa);

/*
 * Ends the context's kernels and frees its heap. Destroy its threads, completion queues and extended contexts
 * first.
 */
doca_error_t doca_dpa_stop(struct doca_dpa *dpa);

/* Stops and frees the DPA context. */
doca_error_t doca_dpa_destroy(struct doca_dpa *dpa);

/* Creates a started context on another PCI function, which shares the kernels and the heap of `dpa`. */
doca_error_t doca_dpa_device_extend(struct doca_dpa *dpa, struct doca_dev *dev, struct doca_dpa **extended);

/* Returns the handle that kernels pass to doca_dpa_dev_device_set. */
doca_error_t doca_dpa_get_dpa_handle(struct doca_dpa *dpa, doca_dpa_dev_t *handle);

/* Returns DOCA_ERROR_BAD_STATE once a kernel has faulted. */
doca_error_t doca_dpa_peek_at_last_error(const struct doca_dpa *dpa);

/* Returns the maximum number of threads of one launch. */
doca_error_t doca_dpa_get_max_threads_per_kernel(const struct doca_dpa *dpa, unsigned int *threads);

/* Returns the watchdog's limit on how long a kernel may run without a break. */
doca_error_t doca_dpa_get_kernel_max_run_time(const struct doca_dpa *dpa, unsigned long long *seconds);

/* Returns the number of DPA cores. */
doca_error_t doca_dpa_get_core_num(struct doca_dpa *dpa, unsigned int *cores);

/* Returns the number of execution units (hardware threads) in each core. */
doca_error_t doca_dpa_get_num_eus_per_core(struct doca_dpa *dpa, unsigned int *units);

/* Returns the number of execution units that the program may use. */
doca_error_t doca_dpa_get_total_num_eus_available(struct doca_dpa *dpa, unsigned int *units);

/* Sets the least severe level of kernels' log messages that is shown. Call this before doca_dpa_start. */
doca_error_t doca_dpa_set_log_level(struct doca_dpa *dpa, doca_dpa_dev_log_level_t level);

/* Returns the level of the kernels' log. */
doca_error_t doca_dpa_get_log_level(struct doca_dpa *dpa, doca_dpa_dev_log_level_t *level);

/* Sends kernels' log messages to a file in place of standard output. Call this before doca_dpa_start. */
doca_error_t doca_dpa_log_file_set_path(struct doca_dpa *dpa, const char *path);

/* Copies the log file's path. `size` holds the buffer's size on entry, and the path's on return. */
doca_error_t doca_dpa_log_file_get_path(struct doca_dpa *dpa, char *path, uint32_t *size);

/* Sends kernels' traces to a file in place of standard output. Call this before doca_dpa_start. */
doca_error_t doca_dpa_trace_file_set_path(struct doca_dpa *dpa, const char *path);

/* Copies the trace file's path. `size` holds the buffer's size on entry, and the path's on return. */
doca_error_t doca_dpa_trace_file_get_path(struct doca_dpa *dpa, char *path, uint32_t *size);

/* Allocates memory in the DPA's heap. It is not zeroed. */
doca_error_t doca_dpa_mem_alloc(struct doca_dpa *dpa, size_t size, doca_dpa_dev_uintptr_t *address);

/* Frees memory from doca_dpa_mem_alloc. */
doca_error_t doca_dpa_mem_free(struct doca_dpa *dpa, doca_dpa_dev_uintptr_t address);

/* Copies from host memory to the DPA's heap. */
doca_error_t doca_dpa_h2d_memcpy(struct doca_dpa *dpa, doca_dpa_dev_uintptr_t to, void *from, size_t size);

/* Copies from the DPA's heap to host memory. */
doca_error_t doca_dpa_d2h_memcpy(struct doca_dpa *dpa, void *to, doca_dpa_dev_uintptr_t from, size_t size);

/* Fills a range of the DPA's heap with one byte. */
doca_error_t doca_dpa_memset(struct doca_dpa *dpa, doca_dpa_dev_uintptr_t address, int byte, size_t size);

/* Creates a hash table for kernels. The capacity is rounded up to a power of two. */
doca_error_t doca_dpa_hash_table_create(
	struct doca_dpa *dpa, unsigned int capacity, struct doca_dpa_hash_table **table);

/* Returns the handle that kernels use for the hash table. */
doca_error_t doca_dpa_hash_table_get_dpa_handle(
	struct doca_dpa_hash_table *table, doca_dpa_dev_hash_table_t *handle);

/* Frees the hash table. */
doca_error_t doca_dpa_hash_table_destroy(struct doca_dpa_hash_table *table);

/* Chooses the app, built by dpacc, that the context loads. Call this before doca_dpa_start. */
doca_error_t doca_dpa_set_app(struct doca_dpa *dpa, struct doca_dpa_app *app);

/* Returns the context's app. */
doca_error_t doca_dpa_get_app(struct doca_dpa *dpa, struct doca_dpa_app **app);

/* Copies an app's name. `size` holds the buffer's size on entry, and the name's on return. */
doca_error_t doca_dpa_app_get_name(struct doca_dpa_app *app, char *name, uint32_t *size);

/* Runs a __dpa_rpc__ entry with the arguments that follow, and waits for its result. */
doca_error_t doca_dpa_rpc(struct doca_dpa *dpa, doca_dpa_func_t *entry, uint64_t *result, ...);

/*
 * Runs `entry` on `threads` threads, with the arguments that follow, once the event `after` has reached
 * `threshold`. When all threads have finished, the event `then` is set to `value`. Either event may be null.
 */
doca_error_t doca_dpa_kernel_launch_update_set(
	struct doca_dpa *dpa, struct doca_sync_event *after, uint64_t threshold,
	struct doca_sync_event *then, uint64_t value, unsigned int threads, doca_dpa_func_t *entry, ...);

/* Like doca_dpa_kernel_launch_update_set, but adds `value` to the event `then`. */
doca_error_t doca_dpa_kernel_launch_update_add(
	struct doca_dpa *dpa, struct doca_sync_event *after, uint64_t threshold,
	struct doca_sync_event *then, uint64_t value, unsigned int threads, doca_dpa_func_t *entry, ...);

/* Creates a DPA thread. Call its setters before doca_dpa_thread_start. */
doca_error_t doca_dpa_thread_create(struct doca_dpa *dpa, struct doca_dpa_thread **thread);

/* Sets the __dpa_global__ function that the thread runs each time it wakes, and that function's argument. */
doca_error_t doca_dpa_thread_set_func_arg(
	struct doca_dpa_thread *thread, doca_dpa_func_t *function, uint64_t argument);

/* Returns the thread's function and argument. */
doca_error_t doca_dpa_thread_get_func_arg(
	struct doca_dpa_thread *thread, doca_dpa_func_t **function, uint64_t *argument);

/* Sets the address that doca_dpa_dev_thread_get_local_storage returns in this thread. */
doca_error_t doca_dpa_thread_set_local_storage(
	struct doca_dpa_thread *thread, doca_dpa_dev_uintptr_t address);

/* Returns the address of the thread's local storage. */
doca_error_t doca_dpa_thread_get_local_storage(
	struct doca_dpa_thread *thread, doca_dpa_dev_uintptr_t *address);

/* Pins the thread to an execution unit. */
doca_error_t doca_dpa_thread_set_affinity(
	struct doca_dpa_thread *thread, const struct doca_dpa_eu_affinity *affinity);

/* Returns the thread's affinity, or null if it is not pinned. */
doca_error_t doca_dpa_thread_get_affinity(
	struct doca_dpa_thread *thread, const struct doca_dpa_eu_affinity **affinity);

/* Starts the thread, so that completion queues can be attached to it. */
doca_error_t doca_dpa_thread_start(struct doca_dpa_thread *thread);

/* Returns the ID of a started thread. */
doca_error_t doca_dpa_thread_get_id(struct doca_dpa_thread *thread, uint32_t *id);

/*
 * Lets a completion or a notification wake the thread. This call does not itself run the thread's function.
 */
doca_error_t doca_dpa_thread_run(struct doca_dpa_thread *thread);

/* Stops the thread, even in the middle of its function. */
doca_error_t doca_dpa_thread_stop(struct doca_dpa_thread *thread);

/* Stops and frees the thread. Destroy its completion queues and notifications first. */
doca_error_t doca_dpa_thread_destroy(struct doca_dpa_thread *thread);

/* Creates a thread group, in which each thread has a rank. */
doca_error_t doca_dpa_thread_group_create(
	struct doca_dpa *dpa, unsigned int threads, struct doca_dpa_tg **group);

/* Returns the number of ranks in the group. */
doca_error_t doca_dpa_thread_group_get_num_threads(struct doca_dpa_tg *group, unsigned int *threads);

/* Gives a rank to a thread that is not yet started. */
doca_error_t doca_dpa_thread_group_set_thread(
	struct doca_dpa_tg *group, struct doca_dpa_thread *thread, unsigned int rank);

/* Starts the group. Each rank must have a started thread. */
doca_error_t doca_dpa_thread_group_start(struct doca_dpa_tg *group);

/* Stops the group. */
doca_error_t doca_dpa_thread_group_stop(struct doca_dpa_tg *group);

/* Frees the group. */
doca_error_t doca_dpa_thread_group_destroy(struct doca_dpa_tg *group);

/* Creates an affinity, which names an execution unit for doca_dpa_thread_set_affinity. */
doca_error_t doca_dpa_eu_affinity_create(struct doca_dpa *dpa, struct doca_dpa_eu_affinity **affinity);

/* Sets the affinity's execution unit. */
doca_error_t doca_dpa_eu_affinity_set(struct doca_dpa_eu_affinity *affinity, unsigned int unit);

/* Returns the affinity's execution unit. */
doca_error_t doca_dpa_eu_affinity_get(struct doca_dpa_eu_affinity *affinity, unsigned int *unit);

/* Leaves the affinity with no execution unit. */
doca_error_t doca_dpa_eu_affinity_clear(struct doca_dpa_eu_affinity *affinity);

/* Frees the affinity. */
doca_error_t doca_dpa_eu_affinity_destroy(struct doca_dpa_eu_affinity *affinity);

/* Creates a completion queue (CQ) that kernels poll. The size is rounded up to a power of two. */
doca_error_t doca_dpa_completion_create(
	struct doca_dpa *dpa, unsigned int size, struct doca_dpa_completion **completion);

/* Returns the completion queue's size, after rounding. */
doca_error_t doca_dpa_completion_get_queue_size(struct doca_dpa_completion *completion, unsigned int *size);

/* Chooses the thread that the completion queue wakes. Call this before doca_dpa_completion_start. */
doca_error_t doca_dpa_completion_set_thread(
	struct doca_dpa_completion *completion, struct doca_dpa_thread *thread);

/* Returns the thread that the completion queue wakes, or null. */
doca_error_t doca_dpa_completion_get_thread(
	struct doca_dpa_completion *completion, struct doca_dpa_thread **thread);

/* Starts and arms the completion queue. Its thread must be started first. */
doca_error_t doca_dpa_completion_start(struct doca_dpa_completion *completion);

/* Returns the handle that kernels use for the completion queue. */
doca_error_t doca_dpa_completion_get_dpa_handle(
	struct doca_dpa_completion *completion, doca_dpa_dev_completion_t *handle);

/* Stops the completion queue. Nothing that reports to it may still be attached. */
doca_error_t doca_dpa_completion_stop(struct doca_dpa_completion *completion);

/* Stops and frees the completion queue. */
doca_error_t doca_dpa_completion_destroy(struct doca_dpa_completion *completion);

/* Creates a notification, with which a kernel wakes `thread` without a completion. */
doca_error_t doca_dpa_notification_completion_create(
	struct doca_dpa *dpa, struct doca_dpa_thread *thread,
	struct doca_dpa_notification_completion **notification);

/* Returns the thread that the notification wakes. */
doca_error_t doca_dpa_notification_completion_get_thread(
	struct doca_dpa_notification_completion *notification, struct doca_dpa_thread **thread);

/* Starts the notification. Its thread must be started first. */
doca_error_t doca_dpa_notification_completion_start(struct doca_dpa_notification_completion *notification);

/* Returns the handle that kernels use for the notification. */
doca_error_t doca_dpa_notification_completion_get_dpa_handle(
	struct doca_dpa_notification_completion *notification,
	doca_dpa_dev_notification_completion_t *handle);

/* Stops the notification. */
doca_error_t doca_dpa_notification_completion_stop(struct doca_dpa_notification_completion *notification);

/* Stops and frees the notification. */
doca_error_t doca_dpa_notification_completion_destroy(struct doca_dpa_notification_completion *notification);

/*
 * Creates a work queue for a thread's asynchronous copies and waits. Its completions carry 24 bits of user
 * data.
 */
doca_error_t doca_dpa_async_ops_create(
	struct doca_dpa *dpa, unsigned int size, uint64_t user_data, struct doca_dpa_async_ops **queue);

/* Returns the work queue's size, rounded up to a power of two. */
doca_error_t doca_dpa_async_ops_get_queue_size(struct doca_dpa_async_ops *queue, unsigned int *size);

/* Returns the user data that the work queue's completions carry. */
doca_error_t doca_dpa_async_ops_get_user_data(struct doca_dpa_async_ops *queue, uint64_t *user_data);

/* Chooses the completion queue that the work queue reports to. Call this before doca_dpa_async_ops_start. */
doca_error_t doca_dpa_async_ops_attach(
	struct doca_dpa_async_ops *queue, struct doca_dpa_completion *completion);

/* Starts the work queue. Its completion queue must be started first. */
doca_error_t doca_dpa_async_ops_start(struct doca_dpa_async_ops *queue);

/* Returns the handle that kernels use for the work queue. */
doca_error_t doca_dpa_async_ops_get_dpa_handle(
	struct doca_dpa_async_ops *queue, doca_dpa_dev_async_ops_t *handle);

/* Stops the work queue, and discards its pending operations. */
doca_error_t doca_dpa_async_ops_stop(struct doca_dpa_async_ops *queue);

/* Stops and frees the work queue. */
doca_error_t doca_dpa_async_ops_destroy(struct doca_dpa_async_ops *queue);

/* Copies from the start of a buffer to the heap. */
doca_error_t doca_dpa_h2d_buf_memcpy(
	struct doca_dpa *dpa, doca_dpa_dev_uintptr_t to, struct doca_buf *from, size_t size);

/* Copies from the heap to the start of a buffer. The length of the buffer's data does not change. */
doca_error_t doca_dpa_d2h_buf_memcpy(
	struct doca_dpa *dpa, struct doca_buf *to, doca_dpa_dev_uintptr_t from, size_t size);

/* Not modelled. Returns the number of the context's doorbell page (UAR). */
doca_error_t doca_dpa_get_uar_id(const struct doca_dpa *dpa, uint32_t *id);

DOCA_END_C

#endif
