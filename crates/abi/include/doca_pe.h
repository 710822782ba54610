/* Progress engines, which deliver the host's completions as callbacks, and the calls that all tasks share. */
#ifndef DPA_RS_DOCA_PE_H
#define DPA_RS_DOCA_PE_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_ctx;
struct doca_pe;
struct doca_task;
struct doca_task_batch;

enum doca_task_submit_flag {
	DOCA_TASK_SUBMIT_FLAG_NONE = 0,
	DOCA_TASK_SUBMIT_FLAG_FLUSH = 1,
	DOCA_TASK_SUBMIT_FLAG_OPTIMIZE_REPORTS = 2,
};

enum doca_pe_event_mode {
	DOCA_PE_EVENT_MODE_PROGRESS_SELECTIVE = 0,
	DOCA_PE_EVENT_MODE_PROGRESS_ALL = 1,
};

typedef void (*doca_task_completion_cb_t)(
	struct doca_task *task, union doca_data task_data, union doca_data ctx_data);

/* Creates a progress engine. */
doca_error_t doca_pe_create(struct doca_pe **pe);

/* Frees the progress engine. Its contexts must be destroyed first. */
doca_error_t doca_pe_destroy(struct doca_pe *pe);

/* Makes the progress engine run the callbacks of `ctx`, which must be idle. */
doca_error_t doca_pe_connect_ctx(struct doca_pe *pe, struct doca_ctx *ctx);

/*
 * Runs the callbacks of pending completions and events, and returns 1 if there were any. A callback must not
 * call this.
 */
uint8_t doca_pe_progress(struct doca_pe *pe);

/* Counts the tasks that have been submitted and whose callback has not run yet. */
doca_error_t doca_pe_get_num_inflight_tasks(const struct doca_pe *pe, size_t *count);

/*
 * Returns a file descriptor to sleep on. To use it, repeat: request a notification, wait, clear the
 * notification, and call doca_pe_progress until that returns 0.
 */
doca_error_t doca_pe_get_notification_handle(const struct doca_pe *pe, doca_notification_handle_t *handle);

/* Arms the file descriptor: it becomes readable, once, as soon as a completion or an event is pending. */
doca_error_t doca_pe_request_notification(struct doca_pe *pe);

/* Acknowledges a notification, so that the file descriptor is no longer readable. */
doca_error_t doca_pe_clear_notification(struct doca_pe *pe, doca_notification_handle_t handle);

/* With DOCA_PE_EVENT_MODE_PROGRESS_ALL, requesting a notification also clears the previous one. */
doca_error_t doca_pe_set_event_mode(struct doca_pe *pe, enum doca_pe_event_mode mode);

/* Submits a task. If this call fails, the caller still owns the task. */
doca_error_t doca_task_submit(struct doca_task *task);

/* Like doca_task_submit, but refuses an invalid task at once, which would otherwise fail in its callback. */
doca_error_t doca_task_try_submit(struct doca_task *task);

/*
 * Submits a task, with flags of enum doca_task_submit_flag. Without DOCA_TASK_SUBMIT_FLAG_FLUSH, the task is
 * not posted until a later flush.
 */
doca_error_t doca_task_submit_ex(struct doca_task *task, uint32_t flags);

/* Returns the result of a completed task. */
doca_error_t doca_task_get_status(const struct doca_task *task);

/* Returns the task to its context's pool. The task must not be in flight. */
void doca_task_free(struct doca_task *task);

/* Returns the context that the task belongs to. */
struct doca_ctx *doca_task_get_ctx(const struct doca_task *task);

/* Stores a value of the program's choice in the task. */
void doca_task_set_user_data(struct doca_task *task, union doca_data user_data);

/* Returns the value that the program stored in the task. */
union doca_data doca_task_get_user_data(const struct doca_task *task);

/* The rest is not modelled: only libraries that the software device lacks, such as Ethernet, make batches. */

enum doca_task_batch_max_tasks_number {
	DOCA_TASK_BATCH_MAX_TASKS_NUMBER_16 = 0,
	DOCA_TASK_BATCH_MAX_TASKS_NUMBER_32 = 1,
	DOCA_TASK_BATCH_MAX_TASKS_NUMBER_64 = 2,
	DOCA_TASK_BATCH_MAX_TASKS_NUMBER_128 = 3,
};

enum doca_event_batch_events_number {
	DOCA_EVENT_BATCH_EVENTS_NUMBER_1 = 0,
	DOCA_EVENT_BATCH_EVENTS_NUMBER_2 = 1,
	DOCA_EVENT_BATCH_EVENTS_NUMBER_4 = 2,
	DOCA_EVENT_BATCH_EVENTS_NUMBER_8 = 3,
	DOCA_EVENT_BATCH_EVENTS_NUMBER_16 = 4,
	DOCA_EVENT_BATCH_EVENTS_NUMBER_32 = 5,
	DOCA_EVENT_BATCH_EVENTS_NUMBER_64 = 6,
	DOCA_EVENT_BATCH_EVENTS_NUMBER_128 = 7,
};

/* Submits a batch. */
doca_error_t doca_task_batch_submit(struct doca_task_batch *batch);

/* Checks a batch, and submits it. */
doca_error_t doca_task_batch_try_submit(struct doca_task_batch *batch);

/* Returns the result of a completed batch. */
doca_error_t doca_task_batch_get_status(const struct doca_task_batch *batch);

/* Returns a batch to its context's pool. */
void doca_task_batch_free(struct doca_task_batch *batch);

/* Counts the tasks of a batch. */
uint16_t doca_task_batch_get_tasks_num(struct doca_task_batch *batch);

/* Returns the context that a batch belongs to. */
struct doca_ctx *doca_task_batch_get_ctx(const struct doca_task_batch *batch);

/* Returns the value that the program stored in that context. */
union doca_data doca_task_batch_get_ctx_user_data(const struct doca_task_batch *batch);

/* Stores a value of the program's choice in a batch. */
void doca_task_batch_set_user_data(struct doca_task_batch *batch, union doca_data user_data);

/* Returns the value that the program stored in a batch. */
union doca_data doca_task_batch_get_user_data(const struct doca_task_batch *batch);

DOCA_END_C

#endif
