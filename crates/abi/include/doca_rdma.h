/* RDMA contexts and their connections. */
#ifndef DPA_RS_DOCA_RDMA_H
#define DPA_RS_DOCA_RDMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Programs get sockets and verbs through this header, where rdma-core's headers are installed. */
#if defined(__has_include) && !defined(DPA_EMU_WITHOUT_RDMA_CORE)
#if __has_include(<rdma/rdma_cma.h>)
#include <rdma/rdma_cma.h>
#endif
#endif

#include <doca_error.h>
#include <doca_types.h>
#include <dpa_emu_handles.h>
#include <dpa_emu_rdma_tasks.h>

DOCA_BEGIN_C

struct doca_ctx;
struct doca_dev;
struct doca_devinfo;
struct doca_gpu_dev_rdma;
struct rdma_cm_id;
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

/* Returns the number of entries in the device's GID table. */
doca_error_t doca_rdma_cap_get_gid_table_size(const struct doca_devinfo *info, uint32_t *size);

/* Creates an RDMA context. Call its setters before doca_ctx_start. */
doca_error_t doca_rdma_create(struct doca_dev *dev, struct doca_rdma **rdma);

/* Frees the RDMA context, which must be stopped. */
doca_error_t doca_rdma_destroy(struct doca_rdma *rdma);

/* Returns the RDMA context as a generic one, for the calls of doca_ctx.h. */
struct doca_ctx *doca_rdma_as_ctx(struct doca_rdma *rdma);

/* Sets what peers may do, with flags of enum doca_access_flag. */
doca_error_t doca_rdma_set_permissions(struct doca_rdma *rdma, uint32_t access);

/* Returns the access flags for peers. */
doca_error_t doca_rdma_get_permissions(struct doca_rdma *rdma, uint32_t *access);

/* Sets the depth of each connection's send queue. It is rounded up to a power of two. */
doca_error_t doca_rdma_set_send_queue_size(struct doca_rdma *rdma, uint32_t size);

/* Returns the depth of each connection's send queue. */
doca_error_t doca_rdma_get_send_queue_size(const struct doca_rdma *rdma, uint32_t *size);

/* Sets the depth of the receive queue. Call this after doca_ctx_set_datapath_on_dpa. */
doca_error_t doca_rdma_set_recv_queue_size(struct doca_rdma *rdma, uint32_t size);

/* Returns the depth of the receive queue. */
doca_error_t doca_rdma_get_recv_queue_size(const struct doca_rdma *rdma, uint32_t *size);

/* Sets the maximum length of a receive's buffer list (max_recv_sge in verbs). */
doca_error_t doca_rdma_task_receive_set_dst_buf_list_len(struct doca_rdma *rdma, uint32_t len);

/* Returns the maximum length of a receive's buffer list. */
doca_error_t doca_rdma_task_receive_get_dst_buf_list_len(const struct doca_rdma *rdma, uint32_t *len);

/* Sets how many connections the context may have at once. */
doca_error_t doca_rdma_set_max_num_connections(struct doca_rdma *rdma, uint16_t count);

/* Returns how many connections the context may have at once. */
doca_error_t doca_rdma_get_max_num_connections(struct doca_rdma *rdma, uint16_t *count);

/* Chooses the source GID, by its index in the device's table. */
doca_error_t doca_rdma_set_gid_index(struct doca_rdma *rdma, uint32_t index);

/* Returns the index of the source GID. */
doca_error_t doca_rdma_get_gid_index(const struct doca_rdma *rdma, uint32_t *index);

/* Chooses whether packets carry a global route header (GRH). */
doca_error_t doca_rdma_set_grh_enabled(struct doca_rdma *rdma, uint8_t enabled);

/* Tells whether packets carry a global route header. */
doca_error_t doca_rdma_get_grh_enabled(const struct doca_rdma *rdma, uint8_t *enabled);

/* Chooses the completion queue for the work that kernels post on this context. */
doca_error_t doca_rdma_dpa_completion_attach(struct doca_rdma *rdma, struct doca_dpa_completion *completion);

/* Returns the handle that kernels use for the RDMA context, which must be started. */
doca_error_t doca_rdma_get_dpa_handle(struct doca_rdma *rdma, doca_dpa_dev_rdma_t *handle);

/* Creates a connection, and the descriptor to send to its peer. The context owns both until it stops. */
doca_error_t doca_rdma_export(
	struct doca_rdma *rdma, const void **descriptor, size_t *size,
	struct doca_rdma_connection **connection);

/* Connects to the peer that exported `descriptor`. With RC, the peer must also connect to this side. */
doca_error_t doca_rdma_connect(
	struct doca_rdma *rdma, const void *descriptor, size_t size,
	struct doca_rdma_connection *connection);

/* Returns the ID that kernels use for a connection. The first is 0. */
doca_error_t doca_rdma_connection_get_id(const struct doca_rdma_connection *connection, uint32_t *id);

/* Returns the length of the longest message that the device allows. */
doca_error_t doca_rdma_cap_get_max_message_size(const struct doca_devinfo *info, uint32_t *most);

/* Returns the depth of the deepest send queue that the device allows. */
doca_error_t doca_rdma_cap_get_max_send_queue_size(const struct doca_devinfo *info, uint32_t *most);

/* Returns the depth of the deepest receive queue that the device allows. */
doca_error_t doca_rdma_cap_get_max_recv_queue_size(const struct doca_devinfo *info, uint32_t *most);

/* Returns the device's limit on the buffer list of one send or write. */
doca_error_t doca_rdma_cap_get_max_send_buf_list_len(const struct doca_devinfo *info, uint32_t *most);

/* Returns the device's limit on the buffer list of one receive. */
doca_error_t doca_rdma_cap_task_receive_get_max_dst_buf_list_len(
	const struct doca_devinfo *info, enum doca_rdma_transport_type type, uint32_t *most);

/* Succeeds if the device has this transport. */
doca_error_t doca_rdma_cap_transport_type_is_supported(
	const struct doca_devinfo *info, enum doca_rdma_transport_type type);

/* Copies `count` entries of the device's GID table, starting at `first`. */
doca_error_t doca_rdma_cap_get_gid(
	const struct doca_devinfo *info, uint32_t first, uint32_t count, struct doca_rdma_gid *gids);

/* Chooses RC (reliable connected) or DC (dynamically connected). With DC, only the initiator connects. */
doca_error_t doca_rdma_set_transport_type(struct doca_rdma *rdma, enum doca_rdma_transport_type type);

/* Returns the context's transport. */
doca_error_t doca_rdma_get_transport_type(const struct doca_rdma *rdma, enum doca_rdma_transport_type *type);

/* Sets the maximum length of the buffer list of a send or a write (max_send_sge in verbs). */
doca_error_t doca_rdma_set_max_send_buf_list_len(struct doca_rdma *rdma, uint32_t value);

/* Returns the maximum length of the buffer list of a send or a write. */
doca_error_t doca_rdma_get_max_send_buf_list_len(const struct doca_rdma *rdma, uint32_t *value);

/*
 * Sets the receiver-not-ready (RNR) retry count. With 7, a message waits until the peer posts a receive. With
 * less, the message fails if there is none.
 */
doca_error_t doca_rdma_set_rnr_retry_count(struct doca_rdma *rdma, uint8_t value);

/* Returns the receiver-not-ready retry count. */
doca_error_t doca_rdma_get_rnr_retry_count(const struct doca_rdma *rdma, uint8_t *value);

/* Sets the path MTU, of at most 4 KiB. The software device only records it. */
doca_error_t doca_rdma_set_mtu(struct doca_rdma *rdma, enum doca_mtu_size mtu);

/* Returns the path MTU. */
doca_error_t doca_rdma_get_mtu(const struct doca_rdma *rdma, enum doca_mtu_size *mtu);

/* Sets how many milliseconds a connection request waits to be accepted. */
doca_error_t doca_rdma_set_connection_request_timeout(struct doca_rdma *rdma, uint16_t value);

/* Returns how many milliseconds a connection request waits to be accepted. */
doca_error_t doca_rdma_get_connection_request_timeout(const struct doca_rdma *rdma, uint16_t *value);

/* Sets the connection manager's callbacks. Call this before doca_ctx_start. */
doca_error_t doca_rdma_set_connection_state_callbacks(
	struct doca_rdma *rdma, doca_rdma_connection_request_cb_t requested,
	doca_rdma_connection_established_cb_t established, doca_rdma_connection_failure_cb_t failed,
	doca_rdma_connection_disconnection_cb_t disconnected);

/* Listens for connection requests on a port. The context must be running. */
doca_error_t doca_rdma_start_listen_to_port(struct doca_rdma *rdma, uint16_t port);

/* Stops listening on a port. Established connections stay open. */
doca_error_t doca_rdma_stop_listen_to_port(struct doca_rdma *rdma, uint16_t port);

/* Parses the address of a listener. */
doca_error_t doca_rdma_addr_create(
	enum doca_rdma_addr_type type, const char *text, uint16_t port, struct doca_rdma_addr **address);

/* Returns the values that an address was created from. The address owns the text. */
doca_error_t doca_rdma_addr_get_params(
	struct doca_rdma_addr *address, enum doca_rdma_addr_type *type, const char **text,
	uint16_t *port);

/* Frees the address. */
doca_error_t doca_rdma_addr_destroy(struct doca_rdma_addr *address);

/* Starts to connect to a listener. The `established` or the `failed` callback reports the result. */
doca_error_t doca_rdma_connect_to_addr(
	struct doca_rdma *rdma, struct doca_rdma_addr *address, union doca_data user_data);

/* Accepts a connection request. No callback could read private data, so that is dropped. */
doca_error_t doca_rdma_connection_accept(
	struct doca_rdma_connection *connection, void *private_data, uint8_t len);

/* Rejects a connection request. */
doca_error_t doca_rdma_connection_reject(struct doca_rdma_connection *connection);

/* Closes a connection, so that it no longer counts towards the context's limit. Its tasks in flight fail. */
doca_error_t doca_rdma_connection_disconnect(struct doca_rdma_connection *connection);

/* Stores a value of the program's choice in the connection. */
doca_error_t doca_rdma_connection_set_user_data(
	struct doca_rdma_connection *connection, union doca_data user_data);

/* Returns the value that the program stored in the connection. */
doca_error_t doca_rdma_connection_get_user_data(
	const struct doca_rdma_connection *connection, union doca_data *user_data);

/* Sets the service level, 0 to 15. It is only recorded. */
doca_error_t doca_rdma_set_sl(struct doca_rdma *rdma, uint32_t level);

/* Returns the service level. */
doca_error_t doca_rdma_get_sl(const struct doca_rdma *rdma, uint32_t *level);

/* Returns the address that doca_rdma_connect_to_addr was given for this connection. */
doca_error_t doca_rdma_connection_get_addr(
	const struct doca_rdma_connection *connection, struct doca_rdma_addr **address);

/* Not modelled. Makes a connection of a request that the program's own rdma_cm listener has received. */
doca_error_t doca_rdma_bridge_prepare_connection(
	struct doca_rdma *rdma, struct rdma_cm_id *id, struct doca_rdma_connection **connection);

/* Not modelled. Accepts such a request. */
doca_error_t doca_rdma_bridge_accept(
	struct doca_rdma *rdma, void *private_data, uint8_t len, struct doca_rdma_connection *connection);

/* Not modelled. Tells the context that rdma_cm has established such a connection. */
doca_error_t doca_rdma_bridge_established(struct doca_rdma *rdma, struct doca_rdma_connection *connection);

/* Not modelled. Returns the handle that a GPU uses for the context. */
doca_error_t doca_rdma_get_gpu_handle(struct doca_rdma *rdma, struct doca_gpu_dev_rdma **handle);

DOCA_END_C

#endif
