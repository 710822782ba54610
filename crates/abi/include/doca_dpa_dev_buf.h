/* For kernels: buffers, copies, and the host's memory. */
#ifndef DPA_RS_DOCA_DPA_DEV_BUF_H
#define DPA_RS_DOCA_DPA_DEV_BUF_H

#include <doca_dpa_dev.h>

DOCA_BEGIN_C

/* A buffer's handle is the address of one of these. */
struct __attribute__((__packed__)) doca_dpa_dev_buf {
	uintptr_t addr;
	uint64_t len;
	doca_dpa_dev_mmap_t mmap;
	unsigned char reserved[12];
};

/* An array's handle is the address of one of these. */
struct __attribute__((__packed__, __aligned__(64))) doca_dpa_dev_buf_arr {
	struct doca_dpa_dev_buf *bufs;
	unsigned char reserved[20];
};

__forceinline doca_dpa_dev_buf_t doca_dpa_dev_buf_array_get_buf(doca_dpa_dev_buf_arr_t array, uint64_t index)
{
	return *(const uint64_t *)array + index * sizeof(struct doca_dpa_dev_buf);
}

/* Defines doca_dpa_dev_buf_get_FIELD and doca_dpa_dev_buf_set_FIELD. */
#define DPA_EMU_BUF_FIELD(field, type) \
	__forceinline type doca_dpa_dev_buf_get_##field(doca_dpa_dev_buf_t handle) \
	{ \
		const struct doca_dpa_dev_buf *buf = (const struct doca_dpa_dev_buf *)handle; \
		return buf->field; \
	} \
	__forceinline void doca_dpa_dev_buf_set_##field(doca_dpa_dev_buf_t handle, type value) \
	{ \
		struct doca_dpa_dev_buf *buf = (struct doca_dpa_dev_buf *)handle; \
		buf->field = value; \
	}

DPA_EMU_BUF_FIELD(addr, uintptr_t)
DPA_EMU_BUF_FIELD(len, uint64_t)
DPA_EMU_BUF_FIELD(mmap, doca_dpa_dev_mmap_t)
#undef DPA_EMU_BUF_FIELD

/*
 * A pointer to the host's memory, whose map must begin at a multiple of 64. Stores need
 * __dpa_thread_window_writeback, and fresh loads __dpa_thread_window_read_inv.
 */
doca_dpa_dev_uintptr_t doca_dpa_dev_mmap_get_external_ptr(doca_dpa_dev_mmap_t mmap, uint64_t address);

/* The same, for a buffer. */
doca_dpa_dev_uintptr_t doca_dpa_dev_buf_get_external_ptr(doca_dpa_dev_buf_t buf);

/* For threads: posts a copy. */
void doca_dpa_dev_post_memcpy(
	doca_dpa_dev_async_ops_t queue, doca_dpa_dev_mmap_t to_mmap, uint64_t to,
	doca_dpa_dev_mmap_t from_mmap, uint64_t from, size_t len, uint32_t flags);

/* The same, for buffers. */
void doca_dpa_dev_post_buf_memcpy(
	doca_dpa_dev_async_ops_t queue, doca_dpa_dev_buf_t to, doca_dpa_dev_buf_t from, uint32_t flags);

DOCA_END_C

#endif
