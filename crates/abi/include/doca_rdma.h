/* RDMA. Programs count on this header for string.h. */
#ifndef DPA_RS_DOCA_RDMA_H
#define DPA_RS_DOCA_RDMA_H

/* Programs written for DOCA use malloc and free without including them. */
#include <stdlib.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <doca_error.h>
#include <doca_types.h>
#include <dpa_emu_handles.h>
#include <dpa_emu_rdma_tasks.h>

DOCA_BEGIN_C

struct doca_ctx;
struct doca_dev;
struct doca_devinfo;
struct doca_dpa_completion;
struct doca_rdma;
struct doca_rdma_addr;
struct doca_rdma_connection;

enum doca_rdma_transport_type {
	DOCA_RDMA_TRANSPORT_TYPE_RC = 0,
	DOCA_RDMA_TRANSPORT_TYPE_DC = 1,
};

enum doca_rdma_addr_type {
	DOCA_RDMA_ADDR_TYPE_IPv4 = 0,
	DOCA_RDMA_ADDR_TYPE_IPv6 = 1,
	DOCA_RDMA_ADDR_TYPE_GID = 2,
};

struct doca_rdma_gid {
	uint8_t raw[DOCA_GID_BYTE_LENGTH];
};

typedef void (*doca_rdma_connection_request_cb_t)(
	struct doca_rdma_connection *connection, union doca_data ctx_data);
typedef void (*doca_rdma_connection_established_cb_t)(
	struct doca_rdma_connection *connection, union doca_data connection_data, union doca_data ctx_data);
typedef void (*doca_rdma_connection_failure_cb_t)(
	struct doca_rdma_connection *connection, union doca_data connection_data, union doca_data ctx_data);
typedef void (*doca_rdma_connection_disconnection_cb_t)(
	struct doca_rdma_connection *connection, union doca_data connection_data, union doca_data ctx_data);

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

/* Points a connection at the peer that made the descriptor. With RC, the peer must do the same. */
doca_error_t doca_rdma_connect(
	struct doca_rdma *rdma, const void *descriptor, size_t size,
	struct doca_rdma_connection *connection);

/* The number by which a kernel names a connection. The first is 0. */
doca_error_t doca_rdma_connection_get_id(const struct doca_rdma_connection *connection, uint32_t *id);

/* The longest message. */
doca_error_t doca_rdma_cap_get_max_message_size(const struct doca_devinfo *info, uint32_t *most);

/* The deepest send queue. */
doca_error_t doca_rdma_cap_get_max_send_queue_size(const struct doca_devinfo *info, uint32_t *most);

/* The deepest receive queue. */
doca_error_t doca_rdma_cap_get_max_recv_queue_size(const struct doca_devinfo *info, uint32_t *most);

/* The most buffers that one send or write can have. */
doca_error_t doca_rdma_cap_get_max_send_buf_list_len(const struct doca_devinfo *info, uint32_t *most);

/* The most buffers that one receive can have. */
doca_error_t doca_rdma_cap_task_receive_get_max_dst_buf_list_len(
	const struct doca_devinfo *info, enum doca_rdma_transport_type type, uint32_t *most);

/* Succeeds if the device has this transport. */
doca_error_t doca_rdma_cap_transport_type_is_supported(
	const struct doca_devinfo *info, enum doca_rdma_transport_type type);

/* Some of the device's GIDs. */
doca_error_t doca_rdma_cap_get_gid(
	const struct doca_devinfo *info, uint32_t first, uint32_t count, struct doca_rdma_gid *gids);

/* Chooses RC, or DC, where only the initiator connects. */
doca_error_t doca_rdma_set_transport_type(struct doca_rdma *rdma, enum doca_rdma_transport_type type);

/* That choice. */
doca_error_t doca_rdma_get_transport_type(const struct doca_rdma *rdma, enum doca_rdma_transport_type *type);

/* Sets the most buffers of one send or write. */
doca_error_t doca_rdma_set_max_send_buf_list_len(struct doca_rdma *rdma, uint32_t value);

/* That setting. */
doca_error_t doca_rdma_get_max_send_buf_list_len(const struct doca_rdma *rdma, uint32_t *value);

/* With 7 a message waits for a receive. With less it fails if there is none. */
doca_error_t doca_rdma_set_rnr_retry_count(struct doca_rdma *rdma, uint8_t value);

/* That setting. */
doca_error_t doca_rdma_get_rnr_retry_count(const struct doca_rdma *rdma, uint8_t *value);

/* Sets how many milliseconds a call waits to be accepted. */
doca_error_t doca_rdma_set_connection_request_timeout(struct doca_rdma *rdma, uint16_t value);

/* That setting. */
doca_error_t doca_rdma_get_connection_request_timeout(const struct doca_rdma *rdma, uint16_t *value);

/* Names the functions that hear of connections. Call it before the start. */
doca_error_t doca_rdma_set_connection_state_callbacks(
	struct doca_rdma *rdma, doca_rdma_connection_request_cb_t requested,
	doca_rdma_connection_established_cb_t established, doca_rdma_connection_failure_cb_t failed,
	doca_rdma_connection_disconnection_cb_t disconnected);

/* Takes calls on a port. The context must be running. */
doca_error_t doca_rdma_start_listen_to_port(struct doca_rdma *rdma, uint16_t port);

/* Takes no more calls there. The connections stay. */
doca_error_t doca_rdma_stop_listen_to_port(struct doca_rdma *rdma, uint16_t port);

/* Reads the address of a listener. */
doca_error_t doca_rdma_addr_create(
	enum doca_rdma_addr_type type, const char *text, uint16_t port, struct doca_rdma_addr **address);

/* What it was made from. The address owns the text. */
doca_error_t doca_rdma_addr_get_params(
	struct doca_rdma_addr *address, enum doca_rdma_addr_type *type, const char **text,
	uint16_t *port);

/* Frees it. */
doca_error_t doca_rdma_addr_destroy(struct doca_rdma_addr *address);

/* Starts to connect to a listener. A callback says how that ended. */
doca_error_t doca_rdma_connect_to_addr(
	struct doca_rdma *rdma, struct doca_rdma_addr *address, union doca_data user_data);

/* Accepts a request. No callback could read private data, so there must be none. */
doca_error_t doca_rdma_connection_accept(
	struct doca_rdma_connection *connection, void *private_data, uint8_t len);

/* Turns a request down. */
doca_error_t doca_rdma_connection_reject(struct doca_rdma_connection *connection);

/* Ends a connection, and makes room for another. Its tasks fail. */
doca_error_t doca_rdma_connection_disconnect(struct doca_rdma_connection *connection);

/* Keeps a value of the program's with it. */
doca_error_t doca_rdma_connection_set_user_data(
	struct doca_rdma_connection *connection, union doca_data user_data);

/* That value. */
doca_error_t doca_rdma_connection_get_user_data(
	const struct doca_rdma_connection *connection, union doca_data *user_data);

DOCA_END_C

#endif
