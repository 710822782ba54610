/* Buffer pools, which cut one mmap into equal elements. */
#ifndef DPA_RS_DOCA_BUF_POOL_H
#define DPA_RS_DOCA_BUF_POOL_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_buf;
struct doca_buf_pool;
struct doca_mmap;

/* Creates a pool of `count` elements of `size` bytes. */
doca_error_t doca_buf_pool_create(
	size_t count, size_t size, const struct doca_mmap *mmap, struct doca_buf_pool **pool);

/* Frees the pool. All its buffers must have been returned. */
doca_error_t doca_buf_pool_destroy(struct doca_buf_pool *pool);

/* Starts the pool. Its mmap must be started, and hold all elements. */
doca_error_t doca_buf_pool_start(struct doca_buf_pool *pool);

/* Stops the pool. All its buffers must have been returned. */
doca_error_t doca_buf_pool_stop(struct doca_buf_pool *pool);

/* Set and return the power of two that each element's address is a multiple of. The default is 1. */
doca_error_t doca_buf_pool_set_element_alignment(struct doca_buf_pool *pool, size_t alignment);
doca_error_t doca_buf_pool_get_element_alignment(const struct doca_buf_pool *pool, size_t *alignment);

/* Set and return a value of the program's choice. */
doca_error_t doca_buf_pool_set_user_data(struct doca_buf_pool *pool, union doca_data user_data);
doca_error_t doca_buf_pool_get_user_data(const struct doca_buf_pool *pool, union doca_data *user_data);

/* Counts the elements, both free and in use. */
doca_error_t doca_buf_pool_get_num_elements(const struct doca_buf_pool *pool, uint32_t *count);

/* Counts the free elements. */
doca_error_t doca_buf_pool_get_num_free_elements(const struct doca_buf_pool *pool, uint32_t *count);

/* Takes a buffer with no data, or fails with DOCA_ERROR_EMPTY. Dropping its last reference returns it. */
doca_error_t doca_buf_pool_buf_alloc(struct doca_buf_pool *pool, struct doca_buf **buf);

DOCA_END_C

#endif
