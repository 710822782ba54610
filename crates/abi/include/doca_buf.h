/*
 * Buffers. A buffer is a range of an mmap, with a window of valid data inside that range. A task reads a
 * source buffer's data. Received bytes are appended after the buffer's current data.
 */
#ifndef DPA_RS_DOCA_BUF_H
#define DPA_RS_DOCA_BUF_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_buf;

/* Returns the start of the buffer's whole range. */
doca_error_t doca_buf_get_head(const struct doca_buf *buf, void **head);

/* Returns the length of the buffer's whole range. */
doca_error_t doca_buf_get_len(const struct doca_buf *buf, size_t *len);

/* Returns the start of the buffer's data. */
doca_error_t doca_buf_get_data(const struct doca_buf *buf, void **data);

/* Returns the length of the buffer's data. */
doca_error_t doca_buf_get_data_len(const struct doca_buf *buf, size_t *len);

/* Moves the buffer's data window. Its bounds are checked only when a task uses the buffer. */
doca_error_t doca_buf_set_data(struct doca_buf *buf, void *data, size_t len);

/* Sets the length of the buffer's data, and keeps its start. */
doca_error_t doca_buf_set_data_len(struct doca_buf *buf, size_t len);

/* Empties the buffer, so that it can receive again. */
doca_error_t doca_buf_reset_data_len(struct doca_buf *buf);

/* Adds a reference to the buffer. Unless `count` is null, it receives the previous count. */
doca_error_t doca_buf_inc_refcount(struct doca_buf *buf, uint16_t *count);

/*
 * Drops a reference. The last one returns the buffer, and the rest of its list, to the inventory. Unless
 * `count` is null, it receives the previous count.
 */
doca_error_t doca_buf_dec_refcount(struct doca_buf *buf, uint16_t *count);

/* Returns the buffer's reference count. */
doca_error_t doca_buf_get_refcount(const struct doca_buf *buf, uint16_t *count);

/* Appends the list that starts at `second` to the list that starts at `first`. */
doca_error_t doca_buf_chain_list(struct doca_buf *first, struct doca_buf *second);

/* Like doca_buf_chain_list, for a caller that knows `last`, the last buffer of the first list. */
doca_error_t doca_buf_chain_list_tail(struct doca_buf *first, struct doca_buf *last, struct doca_buf *second);

/* Splits the list that starts at `first`, so that `second` starts a list of its own. */
doca_error_t doca_buf_unchain_list(struct doca_buf *first, struct doca_buf *second);

/* Returns the buffer that follows `buf` in its list, or null. */
doca_error_t doca_buf_get_next_in_list(struct doca_buf *buf, struct doca_buf **next);

/* Returns the last buffer of the list that `buf` is in. */
doca_error_t doca_buf_get_last_in_list(struct doca_buf *buf, struct doca_buf **last);

/* Counts the buffers from `buf` to the end of its list. */
doca_error_t doca_buf_get_list_len(const struct doca_buf *buf, uint32_t *len);

/* Tells whether no buffer precedes `buf`. */
doca_error_t doca_buf_is_first_in_list(const struct doca_buf *buf, uint8_t *answer);

/* Tells whether no buffer follows `buf`. */
doca_error_t doca_buf_is_last_in_list(const struct doca_buf *buf, uint8_t *answer);

/* Tells whether `buf` is chained to any other buffer. */
doca_error_t doca_buf_is_in_list(const struct doca_buf *buf, uint8_t *answer);

DOCA_END_C

#endif
