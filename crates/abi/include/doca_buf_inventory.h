/* Where buffers come from. */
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

/* Makes an inventory of this many buffers. */
doca_error_t doca_buf_inventory_create(size_t size, struct doca_buf_inventory **inventory);

/* Lets buffers be drawn from it. */
doca_error_t doca_buf_inventory_start(struct doca_buf_inventory *inventory);

/* Ends that. */
doca_error_t doca_buf_inventory_stop(struct doca_buf_inventory *inventory);

/* Frees it. All its buffers must be back. */
doca_error_t doca_buf_inventory_destroy(struct doca_buf_inventory *inventory);

/* Gives it this many more buffers. */
doca_error_t doca_buf_inventory_expand(struct doca_buf_inventory *inventory, uint32_t more);

/* The number of its buffers. */
doca_error_t doca_buf_inventory_get_num_elements(const struct doca_buf_inventory *inventory, uint32_t *count);

/* The number of those that can be drawn. */
doca_error_t doca_buf_inventory_get_num_free_elements(
	const struct doca_buf_inventory *inventory, uint32_t *count);

/* Keeps a value of the program's with it. */
doca_error_t doca_buf_inventory_set_user_data(
	struct doca_buf_inventory *inventory, union doca_data user_data);

/* That value. */
doca_error_t doca_buf_inventory_get_user_data(
	const struct doca_buf_inventory *inventory, union doca_data *user_data);

/* Draws a buffer for a range of an mmap, with a window of data inside it. */
doca_error_t doca_buf_inventory_buf_get_by_args(
	struct doca_buf_inventory *inventory, struct doca_mmap *mmap, void *head, size_t len, void *data,
	size_t data_len, struct doca_buf **buf);

/* Draws a buffer with the range and the window of another. */
doca_error_t doca_buf_inventory_buf_dup(
	struct doca_buf_inventory *inventory, const struct doca_buf *original, struct doca_buf **buf);

/* Draws an empty buffer, to be filled. */
static inline doca_error_t doca_buf_inventory_buf_get_by_addr(
	struct doca_buf_inventory *inventory, struct doca_mmap *mmap, void *start, size_t len,
	struct doca_buf **buf)
{
	return doca_buf_inventory_buf_get_by_args(inventory, mmap, start, len, start, 0, buf);
}

/* Draws a full buffer, to be read. */
static inline doca_error_t doca_buf_inventory_buf_get_by_data(
	struct doca_buf_inventory *inventory, struct doca_mmap *mmap, void *start, size_t len,
	struct doca_buf **buf)
{
	return doca_buf_inventory_buf_get_by_args(inventory, mmap, start, len, start, len, buf);
}

DOCA_END_C

#endif
