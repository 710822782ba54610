/* The DPA, from the host: contexts, memory, kernels, threads and their queues. */
#ifndef DPA_RS_DOCA_DPA_H
#define DPA_RS_DOCA_DPA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <dpa_emu_handles.h>

DOCA_BEGIN_C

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

/* How the host declares an entry. Only its address is used. */
typedef void doca_dpa_func_t(void);

/* Succeeds if the device has a DPA. */
doca_error_t doca_dpa_cap_is_supported(const struct doca_devinfo *info);

/* Makes a context. It can only be started on a physical function. */
doca_error_t doca_dpa_create(struct doca_dev *dev, struct doca_dpa **dpa);

/* Loads the context's app. */
doca_error_t doca_dpa_start(struct doca_dpa *dpa);

/* Ends its kernels and frees its heap. Its threads, completions and extensions must go first. */
doca_error_t doca_dpa_stop(struct doca_dpa *dpa);

/* Stops and frees it. */
doca_error_t doca_dpa_destroy(struct doca_dpa *dpa);

/* Makes a started context on another function, with the same kernels and heap. */
doca_error_t doca_dpa_device_extend(struct doca_dpa *dpa, struct doca_dev *dev, struct doca_dpa **extended);

/* The handle for doca_dpa_dev_device_set. */
doca_error_t doca_dpa_get_dpa_handle(struct doca_dpa *dpa, doca_dpa_dev_t *handle);

/* Gives DOCA_ERROR_BAD_STATE once a kernel has faulted. */
doca_error_t doca_dpa_peek_at_last_error(const struct doca_dpa *dpa);

/* The most threads of one launch. */
doca_error_t doca_dpa_get_max_threads_per_kernel(const struct doca_dpa *dpa, unsigned int *threads);

/* How long a kernel may run at a stretch. */
doca_error_t doca_dpa_get_kernel_max_run_time(const struct doca_dpa *dpa, unsigned long long *seconds);

/* The number of cores. */
doca_error_t doca_dpa_get_core_num(struct doca_dpa *dpa, unsigned int *cores);

/* The execution units of each core. */
doca_error_t doca_dpa_get_num_eus_per_core(struct doca_dpa *dpa, unsigned int *units);

/* The execution units that the program may use. */
doca_error_t doca_dpa_get_total_num_eus_available(struct doca_dpa *dpa, unsigned int *units);

/* Sets the least important level of kernels' messages that is shown. Call it before the start. */
doca_error_t doca_dpa_set_log_level(struct doca_dpa *dpa, doca_dpa_dev_log_level_t level);

/* That level. */
doca_error_t doca_dpa_get_log_level(struct doca_dpa *dpa, doca_dpa_dev_log_level_t *level);

/* Sends kernels' messages to a file in place of standard output. Call it before the start. */
doca_error_t doca_dpa_log_file_set_path(struct doca_dpa *dpa, const char *path);

/* That file's path. The size goes in as the buffer's, and comes out as the path's. */
doca_error_t doca_dpa_log_file_get_path(struct doca_dpa *dpa, char *path, uint32_t *size);

/* Sends kernels' traces to a file in place of standard output. Call it before the start. */
doca_error_t doca_dpa_trace_file_set_path(struct doca_dpa *dpa, const char *path);

/* That file's path. The size goes in as the buffer's, and comes out as the path's. */
doca_error_t doca_dpa_trace_file_get_path(struct doca_dpa *dpa, char *path, uint32_t *size);

/* Allocates memory in the DPA's heap. It is not zeroed. */
doca_error_t doca_dpa_mem_alloc(struct doca_dpa *dpa, size_t size, doca_dpa_dev_uintptr_t *address);

/* Frees it. */
doca_error_t doca_dpa_mem_free(struct doca_dpa *dpa, doca_dpa_dev_uintptr_t address);

/* Copies from the host to the heap. */
doca_error_t doca_dpa_h2d_memcpy(struct doca_dpa *dpa, doca_dpa_dev_uintptr_t to, void *from, size_t size);

/* Copies from the heap to the host. */
doca_error_t doca_dpa_d2h_memcpy(struct doca_dpa *dpa, void *to, doca_dpa_dev_uintptr_t from, size_t size);

/* Fills a range of the heap with one byte. */
doca_error_t doca_dpa_memset(struct doca_dpa *dpa, doca_dpa_dev_uintptr_t address, int byte, size_t size);

/* Makes a hash table for kernels. The capacity is rounded up to a power of two. */
doca_error_t doca_dpa_hash_table_create(
	struct doca_dpa *dpa, unsigned int capacity, struct doca_dpa_hash_table **table);

/* The handle by which a kernel names it. */
doca_error_t doca_dpa_hash_table_get_dpa_handle(
	struct doca_dpa_hash_table *table, doca_dpa_dev_hash_table_t *handle);

/* Frees it. */
doca_error_t doca_dpa_hash_table_destroy(struct doca_dpa_hash_table *table);

/* Gives the context the app that dpacc made. Call it before the start. */
doca_error_t doca_dpa_set_app(struct doca_dpa *dpa, struct doca_dpa_app *app);

/* That app. */
doca_error_t doca_dpa_get_app(struct doca_dpa *dpa, struct doca_dpa_app **app);

/* An app's name. The size goes in as the buffer's, and comes out as the name's. */
doca_error_t doca_dpa_app_get_name(struct doca_dpa_app *app, char *name, uint32_t *size);

/* Runs a __dpa_rpc__ entry with the arguments that follow, and waits for its result. */
doca_error_t doca_dpa_rpc(struct doca_dpa *dpa, doca_dpa_func_t *entry, uint64_t *result, ...);

/* Runs a kernel on some threads once after reaches the threshold, and sets then at the end. */
doca_error_t doca_dpa_kernel_launch_update_set(
	struct doca_dpa *dpa, struct doca_sync_event *after, uint64_t threshold,
	struct doca_sync_event *then, uint64_t value, unsigned int threads, doca_dpa_func_t *entry, ...);

/* The same, but adds to then. Either event may be null. */
doca_error_t doca_dpa_kernel_launch_update_add(
	struct doca_dpa *dpa, struct doca_sync_event *after, uint64_t threshold,
	struct doca_sync_event *then, uint64_t value, unsigned int threads, doca_dpa_func_t *entry, ...);

/* Makes a thread. Its setters come before its start. */
doca_error_t doca_dpa_thread_create(struct doca_dpa *dpa, struct doca_dpa_thread **thread);

/* Gives it the __dpa_global__ function that each wake-up enters, and the argument. */
doca_error_t doca_dpa_thread_set_func_arg(
	struct doca_dpa_thread *thread, doca_dpa_func_t *function, uint64_t argument);

/* That function and argument. */
doca_error_t doca_dpa_thread_get_func_arg(
	struct doca_dpa_thread *thread, doca_dpa_func_t **function, uint64_t *argument);

/* Sets what doca_dpa_dev_thread_get_local_storage returns in it. */
doca_error_t doca_dpa_thread_set_local_storage(
	struct doca_dpa_thread *thread, doca_dpa_dev_uintptr_t address);

/* That address. */
doca_error_t doca_dpa_thread_get_local_storage(
	struct doca_dpa_thread *thread, doca_dpa_dev_uintptr_t *address);

/* Pins it to an execution unit. */
doca_error_t doca_dpa_thread_set_affinity(
	struct doca_dpa_thread *thread, const struct doca_dpa_eu_affinity *affinity);

/* What it was pinned by, or null. */
doca_error_t doca_dpa_thread_get_affinity(
	struct doca_dpa_thread *thread, const struct doca_dpa_eu_affinity **affinity);

/* Starts it, so that completions can be attached. */
doca_error_t doca_dpa_thread_start(struct doca_dpa_thread *thread);

/* The number of a started thread. */
doca_error_t doca_dpa_thread_get_id(struct doca_dpa_thread *thread, uint32_t *id);

/* Lets a completion or a notification wake it. This does not enter its function. */
doca_error_t doca_dpa_thread_run(struct doca_dpa_thread *thread);

/* Stops it, even in the middle of its function. */
doca_error_t doca_dpa_thread_stop(struct doca_dpa_thread *thread);

/* Stops and frees it. What is attached to it must go first. */
doca_error_t doca_dpa_thread_destroy(struct doca_dpa_thread *thread);

/* Makes a group, in which each thread has a rank. */
doca_error_t doca_dpa_thread_group_create(
	struct doca_dpa *dpa, unsigned int threads, struct doca_dpa_tg **group);

/* Its number of ranks. */
doca_error_t doca_dpa_thread_group_get_num_threads(struct doca_dpa_tg *group, unsigned int *threads);

/* Gives a rank to a thread that is not yet started. */
doca_error_t doca_dpa_thread_group_set_thread(
	struct doca_dpa_tg *group, struct doca_dpa_thread *thread, unsigned int rank);

/* Starts it. Each rank must have a started thread. */
doca_error_t doca_dpa_thread_group_start(struct doca_dpa_tg *group);

/* Stops it. */
doca_error_t doca_dpa_thread_group_stop(struct doca_dpa_tg *group);

/* Frees it. */
doca_error_t doca_dpa_thread_group_destroy(struct doca_dpa_tg *group);

/* Makes an affinity, which names an execution unit. */
doca_error_t doca_dpa_eu_affinity_create(struct doca_dpa *dpa, struct doca_dpa_eu_affinity **affinity);

/* Sets its unit. */
doca_error_t doca_dpa_eu_affinity_set(struct doca_dpa_eu_affinity *affinity, unsigned int unit);

/* That unit. */
doca_error_t doca_dpa_eu_affinity_get(struct doca_dpa_eu_affinity *affinity, unsigned int *unit);

/* Leaves it with no unit. */
doca_error_t doca_dpa_eu_affinity_clear(struct doca_dpa_eu_affinity *affinity);

/* Frees it. */
doca_error_t doca_dpa_eu_affinity_destroy(struct doca_dpa_eu_affinity *affinity);

/* Makes a completion queue. The size is rounded up to a power of two. */
doca_error_t doca_dpa_completion_create(
	struct doca_dpa *dpa, unsigned int size, struct doca_dpa_completion **completion);

/* That size. */
doca_error_t doca_dpa_completion_get_queue_size(struct doca_dpa_completion *completion, unsigned int *size);

/* Makes it wake a thread. Call it before the start. */
doca_error_t doca_dpa_completion_set_thread(
	struct doca_dpa_completion *completion, struct doca_dpa_thread *thread);

/* That thread, or null. */
doca_error_t doca_dpa_completion_get_thread(
	struct doca_dpa_completion *completion, struct doca_dpa_thread **thread);

/* Starts it, armed. Its thread must be started first. */
doca_error_t doca_dpa_completion_start(struct doca_dpa_completion *completion);

/* The handle by which a kernel names it. */
doca_error_t doca_dpa_completion_get_dpa_handle(
	struct doca_dpa_completion *completion, doca_dpa_dev_completion_t *handle);

/* Stops it. What is attached to it must go first. */
doca_error_t doca_dpa_completion_stop(struct doca_dpa_completion *completion);

/* Stops and frees it. */
doca_error_t doca_dpa_completion_destroy(struct doca_dpa_completion *completion);

/* Makes a notification, by which a kernel wakes a thread without a completion. */
doca_error_t doca_dpa_notification_completion_create(
	struct doca_dpa *dpa, struct doca_dpa_thread *thread,
	struct doca_dpa_notification_completion **notification);

/* That thread. */
doca_error_t doca_dpa_notification_completion_get_thread(
	struct doca_dpa_notification_completion *notification, struct doca_dpa_thread **thread);

/* Starts it. Its thread must be started first. */
doca_error_t doca_dpa_notification_completion_start(struct doca_dpa_notification_completion *notification);

/* The handle by which a kernel names it. */
doca_error_t doca_dpa_notification_completion_get_dpa_handle(
	struct doca_dpa_notification_completion *notification,
	doca_dpa_dev_notification_completion_t *handle);

/* Stops it. */
doca_error_t doca_dpa_notification_completion_stop(struct doca_dpa_notification_completion *notification);

/* Stops and frees it. */
doca_error_t doca_dpa_notification_completion_destroy(struct doca_dpa_notification_completion *notification);

/* Makes a queue for a thread's copies and waits. Its completions carry 24 bits of user data. */
doca_error_t doca_dpa_async_ops_create(
	struct doca_dpa *dpa, unsigned int size, uint64_t user_data, struct doca_dpa_async_ops **queue);

/* Its size, rounded up to a power of two. */
doca_error_t doca_dpa_async_ops_get_queue_size(struct doca_dpa_async_ops *queue, unsigned int *size);

/* Its user data. */
doca_error_t doca_dpa_async_ops_get_user_data(struct doca_dpa_async_ops *queue, uint64_t *user_data);

/* Says where its completions go. Call it before the start. */
doca_error_t doca_dpa_async_ops_attach(
	struct doca_dpa_async_ops *queue, struct doca_dpa_completion *completion);

/* Starts it. Its completion must be started first. */
doca_error_t doca_dpa_async_ops_start(struct doca_dpa_async_ops *queue);

/* The handle by which a kernel names it. */
doca_error_t doca_dpa_async_ops_get_dpa_handle(
	struct doca_dpa_async_ops *queue, doca_dpa_dev_async_ops_t *handle);

/* Stops it, and drops what it holds. */
doca_error_t doca_dpa_async_ops_stop(struct doca_dpa_async_ops *queue);

/* Stops and frees it. */
doca_error_t doca_dpa_async_ops_destroy(struct doca_dpa_async_ops *queue);

DOCA_END_C

#endif
