/* Comch: short messages between a server on the DPU and its clients on the host. */
#ifndef DPA_RS_DOCA_COMCH_H
#define DPA_RS_DOCA_COMCH_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_comch_client;
struct doca_comch_connection;
struct doca_comch_event_connection_status_changed;
struct doca_comch_event_consumer;
struct doca_comch_event_msg_recv;
struct doca_comch_server;
struct doca_comch_task_send;
struct doca_ctx;
struct doca_dev;
struct doca_dev_rep;
struct doca_devinfo;
struct doca_task;

/* What a connection counts. */
enum doca_comch_counter {
	DOCA_COMCH_COUNTER_SENT_MESSAGES = 1,
	DOCA_COMCH_COUNTER_SENT_BYTES = 2,
	DOCA_COMCH_COUNTER_RECV_MESSAGES = 3,
	DOCA_COMCH_COUNTER_RECV_BYTES = 4,
};

/* Is told that a send has ended. */
typedef void (*doca_comch_task_send_completion_cb_t)(
	struct doca_comch_task_send *task, union doca_data task_data, union doca_data ctx_data);

/* Gets a message, which is valid until the callback returns. */
typedef void (*doca_comch_event_msg_recv_cb_t)(
	struct doca_comch_event_msg_recv *event, uint8_t *message, uint32_t len,
	struct doca_comch_connection *connection);

/* Is told that a client has connected, or has gone. */
typedef void (*doca_comch_event_connection_status_changed_cb_t)(
	struct doca_comch_event_connection_status_changed *event, struct doca_comch_connection *connection,
	uint8_t has_succeeded);

/* Gets the id of a consumer of the peer's. */
typedef void (*doca_comch_event_consumer_cb_t)(
	struct doca_comch_event_consumer *event, struct doca_comch_connection *connection, uint32_t id);

/* Succeeds on the DPU. */
doca_error_t doca_comch_cap_server_is_supported(const struct doca_devinfo *info);

/* Succeeds on the host. */
doca_error_t doca_comch_cap_client_is_supported(const struct doca_devinfo *info);

/* Returns the most bytes of a server's name, with its NUL. */
doca_error_t doca_comch_cap_get_max_name_len(const struct doca_devinfo *info, uint32_t *len);

/* Returns the most bytes of a message. */
doca_error_t doca_comch_cap_get_max_msg_size(const struct doca_devinfo *info, uint32_t *size);

/* Returns the largest size of a receive queue. */
doca_error_t doca_comch_cap_get_max_recv_queue_size(const struct doca_devinfo *info, uint32_t *size);

/* Returns the most send tasks of a server or a client. */
doca_error_t doca_comch_cap_get_max_send_tasks(const struct doca_devinfo *info, uint32_t *count);

/* Returns the most clients of a server. */
doca_error_t doca_comch_cap_get_max_clients(const struct doca_devinfo *info, uint32_t *count);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_comch_task_send_as_task(struct doca_comch_task_send *task);

/* Creates a server for the host's function that `rep` stands for. Its start fails if the name is taken. */
doca_error_t doca_comch_server_create(
	struct doca_dev *dev, struct doca_dev_rep *rep, const char *name, struct doca_comch_server **server);

/* Frees a server that is idle. */
doca_error_t doca_comch_server_destroy(struct doca_comch_server *server);

/* Casts the server, for the calls of doca_ctx.h. */
struct doca_ctx *doca_comch_server_as_ctx(struct doca_comch_server *server);

/* Returns the server's device. */
doca_error_t doca_comch_server_get_device(const struct doca_comch_server *server, struct doca_dev **dev);

/* Set and return the most bytes of a message. */
doca_error_t doca_comch_server_set_max_msg_size(struct doca_comch_server *server, uint32_t size);
doca_error_t doca_comch_server_get_max_msg_size(const struct doca_comch_server *server, uint32_t *size);

/* Set and return how many messages of a connection can wait for their callback. The peer is then held back. */
doca_error_t doca_comch_server_set_recv_queue_size(struct doca_comch_server *server, uint32_t size);
doca_error_t doca_comch_server_get_recv_queue_size(const struct doca_comch_server *server, uint32_t *size);

/* Sets the callbacks of sends, and the size of their pool. The server needs this to start. */
doca_error_t doca_comch_server_task_send_set_conf(
	struct doca_comch_server *server, doca_comch_task_send_completion_cb_t on_success,
	doca_comch_task_send_completion_cb_t on_error, uint32_t count);

/* Takes a task that sends a message. The message is copied when the task is submitted. */
doca_error_t doca_comch_server_task_send_alloc_init(
	struct doca_comch_server *server, struct doca_comch_connection *connection, const void *message,
	uint32_t len, struct doca_comch_task_send **task);

/* Sets the callback for messages. The server needs this to start. */
doca_error_t doca_comch_server_event_msg_recv_register(
	struct doca_comch_server *server, doca_comch_event_msg_recv_cb_t on_message);

/* Sets the callbacks that give the id of a peer's consumer when that starts, and when it stops. */
doca_error_t doca_comch_server_event_consumer_register(
	struct doca_comch_server *server, doca_comch_event_consumer_cb_t on_new,
	doca_comch_event_consumer_cb_t on_expired);

/* Returns the server of a connection, or NULL if this end of it is not a server's. */
struct doca_comch_server *doca_comch_server_get_server_ctx(const struct doca_comch_connection *connection);

/* Returns the server's representor. */
doca_error_t doca_comch_server_get_device_rep(
	const struct doca_comch_server *server, struct doca_dev_rep **rep);

/* Sets the callbacks for a client that connects, and one that goes. The server needs this to start. */
doca_error_t doca_comch_server_event_connection_status_changed_register(
	struct doca_comch_server *server, doca_comch_event_connection_status_changed_cb_t on_connected,
	doca_comch_event_connection_status_changed_cb_t on_disconnected);

/* Ends a connection that has no producer or consumer. That raises no callback of the server's. */
doca_error_t doca_comch_server_disconnect(
	struct doca_comch_server *server, struct doca_comch_connection *connection);

/* Creates a client. Its start fails if there is no such server, and it stops itself when the server goes. */
doca_error_t doca_comch_client_create(
	struct doca_dev *dev, const char *name, struct doca_comch_client **client);

/* Frees a client that is idle. */
doca_error_t doca_comch_client_destroy(struct doca_comch_client *client);

/* Casts the client, for the calls of doca_ctx.h. */
struct doca_ctx *doca_comch_client_as_ctx(struct doca_comch_client *client);

/* Returns the client's device. */
doca_error_t doca_comch_client_get_device(const struct doca_comch_client *client, struct doca_dev **dev);

/* Set and return the most bytes of a message. */
doca_error_t doca_comch_client_set_max_msg_size(struct doca_comch_client *client, uint32_t size);
doca_error_t doca_comch_client_get_max_msg_size(const struct doca_comch_client *client, uint32_t *size);

/* Set and return how many messages of a connection can wait for their callback. The peer is then held back. */
doca_error_t doca_comch_client_set_recv_queue_size(struct doca_comch_client *client, uint32_t size);
doca_error_t doca_comch_client_get_recv_queue_size(const struct doca_comch_client *client, uint32_t *size);

/* Sets the callbacks of sends, and the size of their pool. The client needs this to start. */
doca_error_t doca_comch_client_task_send_set_conf(
	struct doca_comch_client *client, doca_comch_task_send_completion_cb_t on_success,
	doca_comch_task_send_completion_cb_t on_error, uint32_t count);

/* Takes a task that sends a message. The message is copied when the task is submitted. */
doca_error_t doca_comch_client_task_send_alloc_init(
	struct doca_comch_client *client, struct doca_comch_connection *connection, const void *message,
	uint32_t len, struct doca_comch_task_send **task);

/* Sets the callback for messages. The client needs this to start. */
doca_error_t doca_comch_client_event_msg_recv_register(
	struct doca_comch_client *client, doca_comch_event_msg_recv_cb_t on_message);

/* Sets the callbacks that give the id of a peer's consumer when that starts, and when it stops. */
doca_error_t doca_comch_client_event_consumer_register(
	struct doca_comch_client *client, doca_comch_event_consumer_cb_t on_new,
	doca_comch_event_consumer_cb_t on_expired);

/* Returns the client of a connection, or NULL if this end of it is not a client's. */
struct doca_comch_client *doca_comch_client_get_client_ctx(const struct doca_comch_connection *connection);

/* Returns the connection of a client that is running. */
doca_error_t doca_comch_client_get_connection(
	const struct doca_comch_client *client, struct doca_comch_connection **connection);

/* Set and return a value of the program's choice. */
doca_error_t doca_comch_connection_set_user_data(
	struct doca_comch_connection *connection, union doca_data user_data);
union doca_data doca_comch_connection_get_user_data(const struct doca_comch_connection *connection);

/* Brings the connection's counters up to date. */
doca_error_t doca_comch_connection_update_info(struct doca_comch_connection *connection);

/* Returns a counter, as it was at the last update. */
doca_error_t doca_comch_connection_get_counter(
	const struct doca_comch_connection *connection, enum doca_comch_counter counter, uint64_t *value);

DOCA_END_C

#endif
