/* The tasks of doca_sync_event.h, which includes this. Starting the context starts the event. */
#ifndef DPA_RS_DPA_EMU_SYNC_EVENT_TASKS_H
#define DPA_RS_DPA_EMU_SYNC_EVENT_TASKS_H

#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_ctx;
struct doca_devinfo;
struct doca_sync_event;
struct doca_task;

/* Casts an event, for the calls of doca_ctx.h. */
struct doca_ctx *doca_sync_event_as_ctx(struct doca_sync_event *event);

/* A task that reads an event. */
struct doca_sync_event_task_get;

typedef void (*doca_sync_event_task_get_completion_cb_t)(
	struct doca_sync_event_task_get *task, union doca_data task_data, union doca_data ctx_data);

/* Succeeds if the device has this task. */
doca_error_t doca_sync_event_cap_task_get_is_supported(const struct doca_devinfo *info);

/* Sets the task's callbacks, and the size of its pool. */
doca_error_t doca_sync_event_task_get_set_conf(
	struct doca_sync_event *event, doca_sync_event_task_get_completion_cb_t on_success,
	doca_sync_event_task_get_completion_cb_t on_error, uint32_t count);

/* Takes a task from the pool, and sets its fields. */
doca_error_t doca_sync_event_task_get_alloc_init(
	struct doca_sync_event *event, uint64_t *ret_val_ptr, union doca_data user_data,
	struct doca_sync_event_task_get **task);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_sync_event_task_get_as_doca_task(struct doca_sync_event_task_get *task);

/* Sets where it stores the value. */
void doca_sync_event_task_get_set_ret_val_ptr(struct doca_sync_event_task_get *task, uint64_t *ret_val_ptr);

/* Returns where it stores the value. */
uint64_t *doca_sync_event_task_get_get_ret_val_ptr(const struct doca_sync_event_task_get *task);

/* A task that sets an event. */
struct doca_sync_event_task_notify_set;

typedef void (*doca_sync_event_task_notify_set_completion_cb_t)(
	struct doca_sync_event_task_notify_set *task, union doca_data task_data, union doca_data ctx_data);

/* Succeeds if the device has this task. */
doca_error_t doca_sync_event_cap_task_notify_set_is_supported(const struct doca_devinfo *info);

/* Sets the task's callbacks, and the size of its pool. */
doca_error_t doca_sync_event_task_notify_set_set_conf(
	struct doca_sync_event *event, doca_sync_event_task_notify_set_completion_cb_t on_success,
	doca_sync_event_task_notify_set_completion_cb_t on_error, uint32_t count);

/* Takes a task from the pool, and sets its fields. */
doca_error_t doca_sync_event_task_notify_set_alloc_init(
	struct doca_sync_event *event, uint64_t set_val, union doca_data user_data,
	struct doca_sync_event_task_notify_set **task);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_sync_event_task_notify_set_as_doca_task(struct doca_sync_event_task_notify_set *task);

/* Sets the value that it stores. */
void doca_sync_event_task_notify_set_set_set_val(
	struct doca_sync_event_task_notify_set *task, uint64_t set_val);

/* Returns the value that it stores. */
uint64_t doca_sync_event_task_notify_set_get_set_val(const struct doca_sync_event_task_notify_set *task);

/* A task that adds to an event. */
struct doca_sync_event_task_notify_add;

typedef void (*doca_sync_event_task_notify_add_completion_cb_t)(
	struct doca_sync_event_task_notify_add *task, union doca_data task_data, union doca_data ctx_data);

/* Succeeds if the device has this task. */
doca_error_t doca_sync_event_cap_task_notify_add_is_supported(const struct doca_devinfo *info);

/* Sets the task's callbacks, and the size of its pool. */
doca_error_t doca_sync_event_task_notify_add_set_conf(
	struct doca_sync_event *event, doca_sync_event_task_notify_add_completion_cb_t on_success,
	doca_sync_event_task_notify_add_completion_cb_t on_error, uint32_t count);

/* Takes a task from the pool, and sets its fields. */
doca_error_t doca_sync_event_task_notify_add_alloc_init(
	struct doca_sync_event *event, uint64_t inc_val, uint64_t *fetched_val_ptr,
	union doca_data user_data, struct doca_sync_event_task_notify_add **task);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_sync_event_task_notify_add_as_doca_task(struct doca_sync_event_task_notify_add *task);

/* Sets how much it adds. */
void doca_sync_event_task_notify_add_set_inc_val(
	struct doca_sync_event_task_notify_add *task, uint64_t inc_val);

/* Returns how much it adds. */
uint64_t doca_sync_event_task_notify_add_get_inc_val(const struct doca_sync_event_task_notify_add *task);

/* Sets where it stores the value from before. */
void doca_sync_event_task_notify_add_set_fetched_val_ptr(
	struct doca_sync_event_task_notify_add *task, uint64_t *fetched_val_ptr);

/* Returns where it stores the value from before. */
uint64_t *doca_sync_event_task_notify_add_get_fetched_val_ptr(
	const struct doca_sync_event_task_notify_add *task);

/* A task that waits until an event equals a value. */
struct doca_sync_event_task_wait_eq;

typedef void (*doca_sync_event_task_wait_eq_completion_cb_t)(
	struct doca_sync_event_task_wait_eq *task, union doca_data task_data, union doca_data ctx_data);

/* Succeeds if the device has this task. */
doca_error_t doca_sync_event_cap_task_wait_eq_is_supported(const struct doca_devinfo *info);

/* Sets the task's callbacks, and the size of its pool. */
doca_error_t doca_sync_event_task_wait_eq_set_conf(
	struct doca_sync_event *event, doca_sync_event_task_wait_eq_completion_cb_t on_success,
	doca_sync_event_task_wait_eq_completion_cb_t on_error, uint32_t count);

/* Takes a task from the pool, and sets its fields. */
doca_error_t doca_sync_event_task_wait_eq_alloc_init(
	struct doca_sync_event *event, uint64_t wait_val, uint64_t mask, union doca_data user_data,
	struct doca_sync_event_task_wait_eq **task);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_sync_event_task_wait_eq_as_doca_task(struct doca_sync_event_task_wait_eq *task);

/* Sets the value that it compares with. */
void doca_sync_event_task_wait_eq_set_wait_val(struct doca_sync_event_task_wait_eq *task, uint64_t wait_val);

/* Returns the value that it compares with. */
uint64_t doca_sync_event_task_wait_eq_get_wait_val(const struct doca_sync_event_task_wait_eq *task);

/* Sets the bits that it compares. */
void doca_sync_event_task_wait_eq_set_mask(struct doca_sync_event_task_wait_eq *task, uint64_t mask);

/* Returns the bits that it compares. */
uint64_t doca_sync_event_task_wait_eq_get_mask(const struct doca_sync_event_task_wait_eq *task);

/* A task that waits until an event differs from a value. */
struct doca_sync_event_task_wait_neq;

typedef void (*doca_sync_event_task_wait_neq_completion_cb_t)(
	struct doca_sync_event_task_wait_neq *task, union doca_data task_data, union doca_data ctx_data);

/* Succeeds if the device has this task. */
doca_error_t doca_sync_event_cap_task_wait_neq_is_supported(const struct doca_devinfo *info);

/* Sets the task's callbacks, and the size of its pool. */
doca_error_t doca_sync_event_task_wait_neq_set_conf(
	struct doca_sync_event *event, doca_sync_event_task_wait_neq_completion_cb_t on_success,
	doca_sync_event_task_wait_neq_completion_cb_t on_error, uint32_t count);

/* Takes a task from the pool, and sets its fields. */
doca_error_t doca_sync_event_task_wait_neq_alloc_init(
	struct doca_sync_event *event, uint64_t wait_val, uint64_t mask, union doca_data user_data,
	struct doca_sync_event_task_wait_neq **task);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_sync_event_task_wait_neq_as_doca_task(struct doca_sync_event_task_wait_neq *task);

/* Sets the value that it compares with. */
void doca_sync_event_task_wait_neq_set_wait_val(
	struct doca_sync_event_task_wait_neq *task, uint64_t wait_val);

/* Returns the value that it compares with. */
uint64_t doca_sync_event_task_wait_neq_get_wait_val(const struct doca_sync_event_task_wait_neq *task);

/* Sets the bits that it compares. */
void doca_sync_event_task_wait_neq_set_mask(struct doca_sync_event_task_wait_neq *task, uint64_t mask);

/* Returns the bits that it compares. */
uint64_t doca_sync_event_task_wait_neq_get_mask(const struct doca_sync_event_task_wait_neq *task);

DOCA_END_C

#endif
