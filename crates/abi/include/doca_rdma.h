/* RDMA. Programs count on this header for string.h. */
#ifndef DPA_RS_DOCA_RDMA_H
#define DPA_RS_DOCA_RDMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <doca_error.h>
#include <doca_types.h>
#include <dpa_emu_handles.h>

DOCA_BEGIN_C

struct doca_ctx;
struct doca_dev;
struct doca_devinfo;
struct doca_dpa_completion;
struct doca_rdma;
struct doca_rdma_connection;

/* Succeeds if the device can send. */
doca_error_t doca_rdma_cap_task_send_is_supported(const struct doca_devinfo *info);

/* The number of the device's GIDs. */
doca_error_t doca_rdma_cap_get_gid_table_size(const struct doca_devinfo *info, uint32_t *size);

/* Makes an RDMA context. Its setters come before its start. */
doca_error_t doca_rdma_create(struct doca_dev *dev, struct doca_rdma **rdma);

/* Frees it. It must be stopped. */
doca_error_t doca_rdma_destroy(struct doca_rdma *rdma);

/* The same object, for the calls of doca_ctx.h. */
struct doca_ctx *doca_rdma_as_ctx(struct doca_rdma *rdma);

/* Sets what peers may do, with flags of enum doca_access_flag. */
doca_error_t doca_rdma_set_permissions(struct doca_rdma *rdma, uint32_t access);

/* Those flags. */
doca_error_t doca_rdma_get_permissions(struct doca_rdma *rdma, uint32_t *access);

/* Sets the depth of each connection's send queue. It is rounded up to a power of two. */
doca_error_t doca_rdma_set_send_queue_size(struct doca_rdma *rdma, uint32_t size);

/* That depth. */
doca_error_t doca_rdma_get_send_queue_size(const struct doca_rdma *rdma, uint32_t *size);

/* Sets the depth of the receive queue, once the data path is on the DPA. */
doca_error_t doca_rdma_set_recv_queue_size(struct doca_rdma *rdma, uint32_t size);

/* That depth. */
doca_error_t doca_rdma_get_recv_queue_size(const struct doca_rdma *rdma, uint32_t *size);

/* Sets the most buffers of one receive. */
doca_error_t doca_rdma_task_receive_set_dst_buf_list_len(struct doca_rdma *rdma, uint32_t len);

/* That number. */
doca_error_t doca_rdma_task_receive_get_dst_buf_list_len(const struct doca_rdma *rdma, uint32_t *len);

/* Sets the most connections. */
doca_error_t doca_rdma_set_max_num_connections(struct doca_rdma *rdma, uint16_t count);

/* That number. */
doca_error_t doca_rdma_get_max_num_connections(struct doca_rdma *rdma, uint16_t *count);

/* Chooses the GID that it sends from. */
doca_error_t doca_rdma_set_gid_index(struct doca_rdma *rdma, uint32_t index);

/* That choice. */
doca_error_t doca_rdma_get_gid_index(const struct doca_rdma *rdma, uint32_t *index);

/* Says whether its packets have a global route header. */
doca_error_t doca_rdma_set_grh_enabled(struct doca_rdma *rdma, uint8_t enabled);

/* That choice. */
doca_error_t doca_rdma_get_grh_enabled(const struct doca_rdma *rdma, uint8_t *enabled);

/* Says where the completions of its kernels' work go. */
doca_error_t doca_rdma_dpa_completion_attach(struct doca_rdma *rdma, struct doca_dpa_completion *completion);

/* The handle by which a kernel names it, once it is started. */
doca_error_t doca_rdma_get_dpa_handle(struct doca_rdma *rdma, doca_dpa_dev_rdma_t *handle);

/* Makes a connection, and the descriptor for its peer. The context owns both until its stop. */
doca_error_t doca_rdma_export(
	struct doca_rdma *rdma, const void **descriptor, size_t *size,
	struct doca_rdma_connection **connection);

/* Points a connection at the peer that made the descriptor. The peer must do the same. */
doca_error_t doca_rdma_connect(
	struct doca_rdma *rdma, const void *descriptor, size_t size,
	struct doca_rdma_connection *connection);

/* The number by which a kernel names a connection. The first is 0. */
doca_error_t doca_rdma_connection_get_id(const struct doca_rdma_connection *connection, uint32_t *id);

DOCA_END_C

#endif
