/* Invalidating the DPU's cache lines of a buffer. The software device checks the buffer, and has no such cache. */
#ifndef DPA_RS_DOCA_MMAP_ADVISE_H
#define DPA_RS_DOCA_MMAP_ADVISE_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_buf;
struct doca_ctx;
struct doca_dev;
struct doca_devinfo;
struct doca_mmap_advise;
struct doca_mmap_advise_task_invalidate_cache;
struct doca_task;

/* Is told that an invalidation has ended. */
typedef void (*doca_mmap_advise_task_invalidate_cache_completion_cb_t)(
	struct doca_mmap_advise_task_invalidate_cache *task, union doca_data task_data,
	union doca_data ctx_data);

/* Succeeds if the device has this task. */
doca_error_t doca_mmap_advise_cap_task_cache_invalidate_is_supported(const struct doca_devinfo *info);

/* Returns the most bytes of one task. */
doca_error_t doca_mmap_advise_task_cache_invalidate_get_max_buf_size(
	const struct doca_devinfo *info, uint64_t *size);

/* Creates a context. */
doca_error_t doca_mmap_advise_create(struct doca_dev *dev, struct doca_mmap_advise **advise);

/* Frees a context that is idle. */
doca_error_t doca_mmap_advise_destroy(struct doca_mmap_advise *advise);

/* Casts the context, for the calls of doca_ctx.h. */
struct doca_ctx *doca_mmap_advise_as_ctx(struct doca_mmap_advise *advise);

/* Sets the task's callbacks, and the size of its pool. */
doca_error_t doca_mmap_advise_task_invalidate_cache_set_conf(
	struct doca_mmap_advise *advise, doca_mmap_advise_task_invalidate_cache_completion_cb_t on_success,
	doca_mmap_advise_task_invalidate_cache_completion_cb_t on_error, uint32_t count);

/* Takes a task from the pool. */
doca_error_t doca_mmap_advise_task_invalidate_cache_alloc_init(
	struct doca_mmap_advise *advise, struct doca_buf *buf, union doca_data user_data,
	struct doca_mmap_advise_task_invalidate_cache **task);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_mmap_advise_task_invalidate_cache_as_doca_task(
	struct doca_mmap_advise_task_invalidate_cache *task);

/* Set and return the task's buffer. */
void doca_mmap_advise_task_invalidate_cache_set_buf(
	struct doca_mmap_advise_task_invalidate_cache *task, struct doca_buf *buf);
struct doca_buf *doca_mmap_advise_task_invalidate_cache_get_buf(
	const struct doca_mmap_advise_task_invalidate_cache *task);

DOCA_END_C

#endif
