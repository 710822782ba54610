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

/* Hands the context's data path to kernels. Call it before the start. */
doca_error_t doca_ctx_set_datapath_on_dpa(struct doca_ctx *ctx, struct doca_dpa *dpa);

/* Starts it. */
doca_error_t doca_ctx_start(struct doca_ctx *ctx);

/* Stops it. */
doca_error_t doca_ctx_stop(struct doca_ctx *ctx);

/* Its state. */
doca_error_t doca_ctx_get_state(const struct doca_ctx *ctx, enum doca_ctx_states *state);

/* Keeps a value of the program's with it. */
doca_error_t doca_ctx_set_user_data(struct doca_ctx *ctx, union doca_data user_data);

/* That value. */
doca_error_t doca_ctx_get_user_data(const struct doca_ctx *ctx, union doca_data *user_data);

DOCA_END_C

#endif
