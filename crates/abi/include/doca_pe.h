/* Progress engines, and what all tasks have in common. */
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

/* Makes a progress engine. */
doca_error_t doca_pe_create(struct doca_pe **pe);

/* Frees it. Its contexts must be destroyed first. */
doca_error_t doca_pe_destroy(struct doca_pe *pe);

/* Makes it report on a context that is idle. */
doca_error_t doca_pe_connect_ctx(struct doca_pe *pe, struct doca_ctx *ctx);

/* Runs the callbacks for what has happened, and returns 1 if anything had. They must not call this. */
uint8_t doca_pe_progress(struct doca_pe *pe);

/* The number of tasks that have been submitted and not yet reported. */
doca_error_t doca_pe_get_num_inflight_tasks(const struct doca_pe *pe, size_t *count);

/* A descriptor to sleep on. The cycle is: request, wait, clear, and progress until that returns 0. */
doca_error_t doca_pe_get_notification_handle(const struct doca_pe *pe, doca_notification_handle_t *handle);

/* Makes the descriptor readable, once, as soon as there is anything to report. */
doca_error_t doca_pe_request_notification(struct doca_pe *pe);

/* Makes it unreadable again. */
doca_error_t doca_pe_clear_notification(struct doca_pe *pe, doca_notification_handle_t handle);

/* With DOCA_PE_EVENT_MODE_PROGRESS_ALL, a request also clears. */
doca_error_t doca_pe_set_event_mode(struct doca_pe *pe, enum doca_pe_event_mode mode);

/* Starts a task. After a failure here, the caller still has it. */
doca_error_t doca_task_submit(struct doca_task *task);

/* The same, but a task that makes no sense is refused, where it would fail later. */
doca_error_t doca_task_try_submit(struct doca_task *task);

/* Starts a task, with flags of enum doca_task_submit_flag. Without a flush it is held back. */
doca_error_t doca_task_submit_ex(struct doca_task *task, uint32_t flags);

/* How it ended. */
doca_error_t doca_task_get_status(const struct doca_task *task);

/* Returns it to its context. It must not be in flight. */
void doca_task_free(struct doca_task *task);

/* Its context. */
struct doca_ctx *doca_task_get_ctx(const struct doca_task *task);

/* Keeps a value of the program's with it. */
void doca_task_set_user_data(struct doca_task *task, union doca_data user_data);

/* That value. */
union doca_data doca_task_get_user_data(const struct doca_task *task);

DOCA_END_C

#endif
