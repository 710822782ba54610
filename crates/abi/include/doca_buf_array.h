/* Arrays of buffers for kernels. */
#ifndef DPA_RS_DOCA_BUF_ARRAY_H
#define DPA_RS_DOCA_BUF_ARRAY_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <dpa_emu_handles.h>

DOCA_BEGIN_C

struct doca_buf_arr;
struct doca_dpa;
struct doca_gpu;
struct doca_gpu_buf_arr;
struct doca_mmap;

/* Creates an array of `count` buffers for kernels. */
doca_error_t doca_buf_arr_create(size_t count, struct doca_buf_arr **array);

/* Makes the array's buffers consecutive slices of `mmap`, each `size` bytes long, starting at `offset`. */
doca_error_t doca_buf_arr_set_params(
	struct doca_buf_arr *array, struct doca_mmap *mmap, size_t size, uint64_t offset);

/* Chooses the DPA context whose kernels will use the array. */
doca_error_t doca_buf_arr_set_target_dpa(struct doca_buf_arr *array, struct doca_dpa *dpa);

/* Starts the array. Its mmap must be started first. */
doca_error_t doca_buf_arr_start(struct doca_buf_arr *array);

/* Returns the handle that kernels use for the array. */
doca_error_t doca_buf_arr_get_dpa_handle(const struct doca_buf_arr *array, doca_dpa_dev_buf_arr_t *handle);

/* Stops the array. */
doca_error_t doca_buf_arr_stop(struct doca_buf_arr *array);

/* Stops and frees the array. */
doca_error_t doca_buf_arr_destroy(struct doca_buf_arr *array);

/* Not modelled. Chooses the GPU that will use the array. */
doca_error_t doca_buf_arr_set_target_gpu(struct doca_buf_arr *array, struct doca_gpu *gpu);

/* Not modelled. Returns the handle that a GPU uses for the array. */
doca_error_t doca_buf_arr_get_gpu_handle(const struct doca_buf_arr *array, struct doca_gpu_buf_arr **handle);

DOCA_END_C

#endif
