/* Buffer inventories: pools of struct doca_buf. */
#ifndef DPA_RS_DOCA_BUF_INVENTORY_H
#define DPA_RS_DOCA_BUF_INVENTORY_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_buf;
struct doca_buf_inventory;
struct doca_mmap;

/* Creates a pool of `size` buffers. */
doca_error_t doca_buf_inventory_create(size_t size, struct doca_buf_inventory **inventory);

/* Starts the inventory, so that buffers can be taken from it. */
doca_error_t doca_buf_inventory_start(struct doca_buf_inventory *inventory);

/* Stops the inventory, so that no more buffers can be taken from it. */
doca_error_t doca_buf_inventory_stop(struct doca_buf_inventory *inventory);

/* Frees the inventory. All its buffers must have been returned. */
doca_error_t doca_buf_inventory_destroy(struct doca_buf_inventory *inventory);

/* Grows the inventory by `more` buffers. */
doca_error_t doca_buf_inventory_expand(struct doca_buf_inventory *inventory, uint32_t more);

/* Counts the inventory's buffers, both free and in use. */
doca_error_t doca_buf_inventory_get_num_elements(const struct doca_buf_inventory *inventory, uint32_t *count);

/* Counts the inventory's free buffers. */
doca_error_t doca_buf_inventory_get_num_free_elements(
	const struct doca_buf_inventory *inventory, uint32_t *count);

/* Stores a value of the program's choice in the inventory. */
doca_error_t doca_buf_inventory_set_user_data(
	struct doca_buf_inventory *inventory, union doca_data user_data);

/* Returns the value that the program stored in the inventory. */
doca_error_t doca_buf_inventory_get_user_data(
	const struct doca_buf_inventory *inventory, union doca_data *user_data);

/* Takes a buffer for `len` bytes of an mmap at `head`, whose data are the `data_len` bytes at `data`. */
doca_error_t doca_buf_inventory_buf_get_by_args(
	struct doca_buf_inventory *inventory, struct doca_mmap *mmap, void *head, size_t len, void *data,
	size_t data_len, struct doca_buf **buf);

/* Takes a buffer with the same range and data window as `original`. */
doca_error_t doca_buf_inventory_buf_dup(
	struct doca_buf_inventory *inventory, const struct doca_buf *original, struct doca_buf **buf);

/* Takes a buffer with no data yet, for use as a destination. */
static inline doca_error_t doca_buf_inventory_buf_get_by_addr(
	struct doca_buf_inventory *inventory, struct doca_mmap *mmap, void *start, size_t len,
	struct doca_buf **buf)
{
	return doca_buf_inventory_buf_get_by_args(inventory, mmap, start, len, start, 0, buf);
}

/* Takes a buffer whose whole range is data, for use as a source. */
static inline doca_error_t doca_buf_inventory_buf_get_by_data(
	struct doca_buf_inventory *inventory, struct doca_mmap *mmap, void *start, size_t len,
	struct doca_buf **buf)
{
	return doca_buf_inventory_buf_get_by_args(inventory, mmap, start, len, start, len, buf);
}

/* Moves a buffer to another range of its mmap. DOCA 3.0 lacks this call and the next two. */
doca_error_t doca_buf_inventory_buf_reuse_by_args(
	struct doca_buf *buf, void *start, size_t len, void *data, size_t data_len);

/* Moves a buffer, and leaves it with no data. */
static inline doca_error_t doca_buf_inventory_buf_reuse_by_addr(struct doca_buf *buf, void *start, size_t len)
{
	return doca_buf_inventory_buf_reuse_by_args(buf, start, len, start, 0);
}

/* Moves a buffer, and makes its whole range data. */
static inline doca_error_t doca_buf_inventory_buf_reuse_by_data(struct doca_buf *buf, void *start, size_t len)
{
	return doca_buf_inventory_buf_reuse_by_args(buf, start, len, start, len);
}

DOCA_END_C

#endif
