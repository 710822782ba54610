/* DMA: copies between buffers, local or imported over PCI. */
#ifndef DPA_RS_DOCA_DMA_H
#define DPA_RS_DOCA_DMA_H

#include <inttypes.h>
#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_buf;
struct doca_ctx;
struct doca_dev;
struct doca_devinfo;
struct doca_dma;
struct doca_dma_task_memcpy;
struct doca_gpu_dma;
struct doca_task;

/* Is told that a copy has ended. */
typedef void (*doca_dma_task_memcpy_completion_cb_t)(
	struct doca_dma_task_memcpy *task, union doca_data task_data, union doca_data ctx_data);

/* Succeeds if the device can copy. */
doca_error_t doca_dma_cap_task_memcpy_is_supported(const struct doca_devinfo *info);

/* Returns the most bytes of one copy. */
doca_error_t doca_dma_cap_task_memcpy_get_max_buf_size(const struct doca_devinfo *info, uint64_t *size);

/* Returns the most buffers of a source or a destination. */
doca_error_t doca_dma_cap_task_memcpy_get_max_buf_list_len(const struct doca_devinfo *info, uint32_t *count);

/* Returns the most tasks that a context can have. */
doca_error_t doca_dma_cap_get_max_num_tasks(struct doca_dma *dma, uint32_t *count);

/* Creates a context. The first task that fails stops it, and the tasks behind that one are flushed. */
doca_error_t doca_dma_create(struct doca_dev *dev, struct doca_dma **dma);

/* Frees a context that is idle. */
doca_error_t doca_dma_destroy(struct doca_dma *dma);

/* Casts the context, for the calls of doca_ctx.h. */
struct doca_ctx *doca_dma_as_ctx(struct doca_dma *dma);

/* Sets whether tasks are reported in the order of their submission. DOCA 3.0 lacks this call and the next. */
doca_error_t doca_dma_set_ordered_completions(struct doca_dma *dma, uint8_t is_ordered);

/* Tells whether they are. */
doca_error_t doca_dma_get_ordered_completions(struct doca_dma *dma, uint8_t *is_ordered);

/* Not modelled. Returns the handle that a GPU uses for the context. */
doca_error_t doca_dma_get_gpu_handle(struct doca_dma *dma, struct doca_gpu_dma **handle);

/* Sets the callbacks of copies, and the size of their pool. */
doca_error_t doca_dma_task_memcpy_set_conf(
	struct doca_dma *dma, doca_dma_task_memcpy_completion_cb_t on_success,
	doca_dma_task_memcpy_completion_cb_t on_error, uint32_t count);

/* Takes a task that appends the data of `src` to the data of `dst`. Either may be a list. */
doca_error_t doca_dma_task_memcpy_alloc_init(
	struct doca_dma *dma, const struct doca_buf *src, struct doca_buf *dst, union doca_data user_data,
	struct doca_dma_task_memcpy **task);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_dma_task_memcpy_as_task(struct doca_dma_task_memcpy *task);

/* Set and return the task's source. */
void doca_dma_task_memcpy_set_src(struct doca_dma_task_memcpy *task, const struct doca_buf *src);
const struct doca_buf *doca_dma_task_memcpy_get_src(const struct doca_dma_task_memcpy *task);

/* Set and return the task's destination. */
void doca_dma_task_memcpy_set_dst(struct doca_dma_task_memcpy *task, struct doca_buf *dst);
struct doca_buf *doca_dma_task_memcpy_get_dst(const struct doca_dma_task_memcpy *task);

DOCA_END_C

#endif
