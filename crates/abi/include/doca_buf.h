/* Buffers. A source gives its data, and a destination is filled after its data. */
#ifndef DPA_RS_DOCA_BUF_H
#define DPA_RS_DOCA_BUF_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_buf;

/* Where its range begins. */
doca_error_t doca_buf_get_head(const struct doca_buf *buf, void **head);

/* The length of its range. */
doca_error_t doca_buf_get_len(const struct doca_buf *buf, size_t *len);

/* Where its data begins. */
doca_error_t doca_buf_get_data(const struct doca_buf *buf, void **data);

/* The length of its data. */
doca_error_t doca_buf_get_data_len(const struct doca_buf *buf, size_t *len);

/* Moves its data window. That is checked when a task uses it. */
doca_error_t doca_buf_set_data(struct doca_buf *buf, void *data, size_t len);

/* Sets the length of its data. */
doca_error_t doca_buf_set_data_len(struct doca_buf *buf, size_t len);

/* Empties it, so that it can be filled again. */
doca_error_t doca_buf_reset_data_len(struct doca_buf *buf);

/* Adds a reference, and gives the count from before unless `count` is null. */
doca_error_t doca_buf_inc_refcount(struct doca_buf *buf, uint16_t *count);

/* Takes one away. The last returns the buffer, and the rest of its list, to the inventory. */
doca_error_t doca_buf_dec_refcount(struct doca_buf *buf, uint16_t *count);

/* The number of its references. */
doca_error_t doca_buf_get_refcount(const struct doca_buf *buf, uint16_t *count);

/* Appends one list to another. Each is named by its head. */
doca_error_t doca_buf_chain_list(struct doca_buf *first, struct doca_buf *second);

/* The same, for a caller that knows the last buffer of the first list. */
doca_error_t doca_buf_chain_list_tail(struct doca_buf *first, struct doca_buf *last, struct doca_buf *second);

/* Cuts a list in two, before `second`. */
doca_error_t doca_buf_unchain_list(struct doca_buf *first, struct doca_buf *second);

/* The next buffer of its list, or null. */
doca_error_t doca_buf_get_next_in_list(struct doca_buf *buf, struct doca_buf **next);

/* The last buffer of its list. */
doca_error_t doca_buf_get_last_in_list(struct doca_buf *buf, struct doca_buf **last);

/* The number of buffers from this one on. */
doca_error_t doca_buf_get_list_len(const struct doca_buf *buf, uint32_t *len);

/* Whether no buffer comes before it. */
doca_error_t doca_buf_is_first_in_list(const struct doca_buf *buf, uint8_t *answer);

/* Whether no buffer comes after it. */
doca_error_t doca_buf_is_last_in_list(const struct doca_buf *buf, uint8_t *answer);

/* Whether it is chained to any other. */
doca_error_t doca_buf_is_in_list(const struct doca_buf *buf, uint8_t *answer);

DOCA_END_C

#endif
