/* Comch producers, which fill the receives that consumers have posted. */
#ifndef DPA_RS_DOCA_COMCH_PRODUCER_H
#define DPA_RS_DOCA_COMCH_PRODUCER_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>
#include <dpa_emu_handles.h>

DOCA_BEGIN_C

struct doca_buf;
struct doca_comch_connection;
struct doca_comch_producer;
struct doca_comch_producer_task_send;
struct doca_ctx;
struct doca_devinfo;
struct doca_dpa_completion;
struct doca_task;

/* Is told that a send has ended. */
typedef void (*doca_comch_producer_task_send_completion_cb_t)(
	struct doca_comch_producer_task_send *task, union doca_data task_data, union doca_data ctx_data);

/* Creates a producer for the peer's consumers. doca_comch_msgq.h makes those of a message queue. */
doca_error_t doca_comch_producer_create(
	struct doca_comch_connection *connection, struct doca_comch_producer **producer);

/* Succeeds if the device has producers. */
doca_error_t doca_comch_producer_cap_is_supported(const struct doca_devinfo *info);

/* Returns the most producers of a connection. */
doca_error_t doca_comch_producer_cap_get_max_producers(const struct doca_devinfo *info, uint32_t *count);

/* Returns the most tasks of a producer. */
doca_error_t doca_comch_producer_cap_get_max_num_tasks(const struct doca_devinfo *info, uint32_t *count);

/* Returns the most bytes of a task's buffer. */
doca_error_t doca_comch_producer_cap_get_max_buf_size(const struct doca_devinfo *info, uint32_t *size);

/* Returns the most buffers of a task's list. */
doca_error_t doca_comch_producer_cap_get_max_buf_list_len(const struct doca_devinfo *info, uint32_t *count);

/* Frees a producer that is idle. Until then, its server or client cannot become idle. */
doca_error_t doca_comch_producer_destroy(struct doca_comch_producer *producer);

/* Casts the producer, for the calls of doca_ctx.h. */
struct doca_ctx *doca_comch_producer_as_ctx(struct doca_comch_producer *producer);

/* Returns the producer's id. */
doca_error_t doca_comch_producer_get_id(const struct doca_comch_producer *producer, uint32_t *id);

/* Returns the handle by which kernels name a producer that is running on the DPA. */
doca_error_t doca_comch_producer_get_dpa_handle(
	struct doca_comch_producer *producer, doca_dpa_dev_comch_producer_t *handle);

/* Sets how many sends a producer on the DPA holds, rounded up to a power of two. */
doca_error_t doca_comch_producer_set_dev_max_num_send(struct doca_comch_producer *producer, uint32_t count);

/* Makes a producer on the DPA report to a completion queue. */
doca_error_t doca_comch_producer_dpa_completion_attach(
	struct doca_comch_producer *producer, struct doca_dpa_completion *completion);

/* Sets the callbacks of sends, and the size of their pool. */
doca_error_t doca_comch_producer_task_send_set_conf(
	struct doca_comch_producer *producer, doca_comch_producer_task_send_completion_cb_t on_success,
	doca_comch_producer_task_send_completion_cb_t on_error, uint32_t count);

/*
 * Takes a task, and copies the immediate data to it. In a message queue, `buf` is NULL. A submit fails with
 * DOCA_ERROR_AGAIN while the consumer has no receive posted.
 */
doca_error_t doca_comch_producer_task_send_alloc_init(
	struct doca_comch_producer *producer, const struct doca_buf *buf, uint8_t *immediate,
	uint32_t immediate_len, uint32_t consumer_id, struct doca_comch_producer_task_send **task);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_comch_producer_task_send_as_task(struct doca_comch_producer_task_send *task);

/* Set and return the buffer whose data is sent. */
void doca_comch_producer_task_send_set_buf(
	struct doca_comch_producer_task_send *task, const struct doca_buf *buf);
const struct doca_buf *doca_comch_producer_task_send_get_buf(const struct doca_comch_producer_task_send *task);

/* Set and return the id of the consumer. */
void doca_comch_producer_task_send_set_consumer_id(
	struct doca_comch_producer_task_send *task, const uint32_t id);
uint32_t doca_comch_producer_task_send_get_consumer_id(const struct doca_comch_producer_task_send *task);

/* Copies immediate data to the task. */
void doca_comch_producer_task_send_set_imm_data(
	struct doca_comch_producer_task_send *task, uint8_t *immediate, uint32_t len);

/* Return the task's immediate data, and its length. */
uint8_t *doca_comch_producer_task_send_get_imm_data(const struct doca_comch_producer_task_send *task);
uint32_t doca_comch_producer_task_send_get_imm_data_len(const struct doca_comch_producer_task_send *task);

DOCA_END_C

#endif
