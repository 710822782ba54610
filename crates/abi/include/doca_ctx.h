/* The calls that all kinds of context share. */
#ifndef DPA_RS_DOCA_CTX_H
#define DPA_RS_DOCA_CTX_H

#include <stddef.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_ctx;
struct doca_devinfo;
struct doca_dpa;
struct doca_gpu;

enum doca_ctx_states {
	DOCA_CTX_STATE_IDLE = 0,
	DOCA_CTX_STATE_STARTING = 1,
	DOCA_CTX_STATE_RUNNING = 2,
	DOCA_CTX_STATE_STOPPING = 3,
};

typedef void (*doca_ctx_state_changed_callback_t)(
	const union doca_data ctx_data, struct doca_ctx *ctx, enum doca_ctx_states from,
	enum doca_ctx_states to);

/* Lets kernels post the context's work, in place of the host. Call this before doca_ctx_start. */
doca_error_t doca_ctx_set_datapath_on_dpa(struct doca_ctx *ctx, struct doca_dpa *dpa);

/* Sets the function that is called on each change of state. Call this before doca_ctx_start. */
doca_error_t doca_ctx_set_state_changed_cb(struct doca_ctx *ctx, doca_ctx_state_changed_callback_t callback);

/* Starts the context, which needs a progress engine or a data path on the DPA. */
doca_error_t doca_ctx_start(struct doca_ctx *ctx);

/*
 * Stops the context. DOCA_ERROR_IN_PROGRESS means that its tasks are being failed, and that it becomes idle
 * once they have all been freed.
 */
doca_error_t doca_ctx_stop(struct doca_ctx *ctx);

/* Returns the context's state. */
doca_error_t doca_ctx_get_state(const struct doca_ctx *ctx, enum doca_ctx_states *state);

/* Counts the context's tasks that have been submitted and whose callback has not run yet. */
doca_error_t doca_ctx_get_num_inflight_tasks(const struct doca_ctx *ctx, size_t *count);

/* Posts the tasks that were submitted without DOCA_TASK_SUBMIT_FLAG_FLUSH. */
void doca_ctx_flush_tasks(struct doca_ctx *ctx);

/* Stores a value of the program's choice in the context. Every callback receives it. */
doca_error_t doca_ctx_set_user_data(struct doca_ctx *ctx, union doca_data user_data);

/* Returns the value that the program stored in the context. */
doca_error_t doca_ctx_get_user_data(const struct doca_ctx *ctx, union doca_data *user_data);

/* Returns how many completion vectors (interrupts) the device has. The software device has one. */
doca_error_t doca_ctx_cap_get_num_completion_vectors(const struct doca_devinfo *info, uint32_t *count);

/* Chooses the completion vector of an idle context. */
doca_error_t doca_ctx_set_completion_vector(struct doca_ctx *ctx, uint32_t vector);

/* Not modelled. Hands the context's data path to a GPU. */
doca_error_t doca_ctx_set_datapath_on_gpu(struct doca_ctx *ctx, struct doca_gpu *gpu);

DOCA_END_C

#endif
