/* What all contexts have in common. */
#ifndef DPA_RS_DOCA_CTX_H
#define DPA_RS_DOCA_CTX_H

#include <stddef.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_ctx;
struct doca_dpa;

enum doca_ctx_states {
	DOCA_CTX_STATE_IDLE = 0,
	DOCA_CTX_STATE_STARTING = 1,
	DOCA_CTX_STATE_RUNNING = 2,
	DOCA_CTX_STATE_STOPPING = 3,
};

typedef void (*doca_ctx_state_changed_callback_t)(
	const union doca_data ctx_data, struct doca_ctx *ctx, enum doca_ctx_states from,
	enum doca_ctx_states to);

/* Hands the context's data path to kernels. Call it before the start. */
doca_error_t doca_ctx_set_datapath_on_dpa(struct doca_ctx *ctx, struct doca_dpa *dpa);

/* Names the function that is told of each new state. Call it before the start. */
doca_error_t doca_ctx_set_state_changed_cb(struct doca_ctx *ctx, doca_ctx_state_changed_callback_t callback);

/* Starts it. It needs a progress engine, or a data path on the DPA. */
doca_error_t doca_ctx_start(struct doca_ctx *ctx);

/* Stops it. With DOCA_ERROR_IN_PROGRESS its tasks fail, and it is idle once they are all freed. */
doca_error_t doca_ctx_stop(struct doca_ctx *ctx);

/* Its state. */
doca_error_t doca_ctx_get_state(const struct doca_ctx *ctx, enum doca_ctx_states *state);

/* The number of its tasks that have been submitted and not yet reported. */
doca_error_t doca_ctx_get_num_inflight_tasks(const struct doca_ctx *ctx, size_t *count);

/* Lets the tasks go that were submitted without a flush. */
void doca_ctx_flush_tasks(struct doca_ctx *ctx);

/* Keeps a value of the program's with it, which each callback gets. */
doca_error_t doca_ctx_set_user_data(struct doca_ctx *ctx, union doca_data user_data);

/* That value. */
doca_error_t doca_ctx_get_user_data(const struct doca_ctx *ctx, union doca_data *user_data);

DOCA_END_C

#endif
