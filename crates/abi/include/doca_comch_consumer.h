/* Comch consumers, whose posted receives are the credits of producers. */
#ifndef DPA_RS_DOCA_COMCH_CONSUMER_H
#define DPA_RS_DOCA_COMCH_CONSUMER_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>
#include <dpa_emu_handles.h>

DOCA_BEGIN_C

struct doca_buf;
struct doca_comch_connection;
struct doca_comch_consumer;
struct doca_comch_consumer_completion;
struct doca_comch_consumer_task_post_recv;
struct doca_ctx;
struct doca_devinfo;
struct doca_dpa_thread;
struct doca_mmap;
struct doca_task;

/* Is told that a receive has ended. */
typedef void (*doca_comch_consumer_task_post_recv_completion_cb_t)(
	struct doca_comch_consumer_task_post_recv *task, union doca_data task_data, union doca_data ctx_data);

/*
 * Creates a consumer whose buffers lie in `mmap`, which needs DOCA_ACCESS_FLAG_PCI_READ_WRITE. Its start
 * gives DOCA_ERROR_IN_PROGRESS. doca_comch_msgq.h makes the consumers of a message queue.
 */
doca_error_t doca_comch_consumer_create(
	struct doca_comch_connection *connection, struct doca_mmap *mmap,
	struct doca_comch_consumer **consumer);

/* Succeeds if the device has consumers. */
doca_error_t doca_comch_consumer_cap_is_supported(const struct doca_devinfo *info);

/* Returns the most consumers of a connection. */
doca_error_t doca_comch_consumer_cap_get_max_consumers(const struct doca_devinfo *info, uint32_t *count);

/* Returns the most tasks of a consumer. */
doca_error_t doca_comch_consumer_cap_get_max_num_tasks(const struct doca_devinfo *info, uint32_t *count);

/* Returns the most bytes of a task's buffer. */
doca_error_t doca_comch_consumer_cap_get_max_buf_size(const struct doca_devinfo *info, uint32_t *size);

/* Returns the most buffers of a task's list. */
doca_error_t doca_comch_consumer_cap_get_max_buf_list_len(const struct doca_devinfo *info, uint32_t *count);

/* Frees a consumer that is idle. Until then, its server or client cannot become idle. */
doca_error_t doca_comch_consumer_destroy(struct doca_comch_consumer *consumer);

/* Casts the consumer, for the calls of doca_ctx.h. */
struct doca_ctx *doca_comch_consumer_as_ctx(struct doca_comch_consumer *consumer);

/* Returns the consumer's id. */
doca_error_t doca_comch_consumer_get_id(const struct doca_comch_consumer *consumer, uint32_t *id);

/* Returns the handle by which kernels name a consumer that is running on the DPA. */
doca_error_t doca_comch_consumer_get_dpa_handle(
	struct doca_comch_consumer *consumer, doca_dpa_dev_comch_consumer_t *handle);

/* Returns the most bytes of immediate data. */
doca_error_t doca_comch_consumer_cap_get_max_imm_data_len(const struct doca_devinfo *info, uint32_t *len);

/* Set and return the most bytes of immediate data that the consumer takes. */
doca_error_t doca_comch_consumer_set_imm_data_len(struct doca_comch_consumer *consumer, uint32_t len);
doca_error_t doca_comch_consumer_get_imm_data_len(const struct doca_comch_consumer *consumer, uint32_t *len);

/* Sets how many receives a consumer on the DPA holds, rounded up to a power of two. */
doca_error_t doca_comch_consumer_set_dev_max_num_recv(struct doca_comch_consumer *consumer, uint32_t count);

/* Makes a consumer on the DPA report to a consumer completion, which must be started. */
doca_error_t doca_comch_consumer_set_completion(
	struct doca_comch_consumer *consumer, struct doca_comch_consumer_completion *completion,
	uint32_t user_data);

/* Sets the callbacks of receives, and the size of their pool. */
doca_error_t doca_comch_consumer_task_post_recv_set_conf(
	struct doca_comch_consumer *consumer, doca_comch_consumer_task_post_recv_completion_cb_t on_success,
	doca_comch_consumer_task_post_recv_completion_cb_t on_error, uint32_t count);

/* Takes a task that appends one send to the data of `buf`. In a message queue, `buf` may be NULL. */
doca_error_t doca_comch_consumer_task_post_recv_alloc_init(
	struct doca_comch_consumer *consumer, struct doca_buf *buf,
	struct doca_comch_consumer_task_post_recv **task);

/* Casts the task, for the calls of doca_pe.h. */
struct doca_task *doca_comch_consumer_task_post_recv_as_task(struct doca_comch_consumer_task_post_recv *task);

/* Set and return the task's buffer. */
void doca_comch_consumer_task_post_recv_set_buf(
	struct doca_comch_consumer_task_post_recv *task, struct doca_buf *buf);
struct doca_buf *doca_comch_consumer_task_post_recv_get_buf(
	const struct doca_comch_consumer_task_post_recv *task);

/* Returns the id of the producer that has sent. */
uint32_t doca_comch_consumer_task_post_recv_get_producer_id(
	const struct doca_comch_consumer_task_post_recv *task);

/* Return the immediate data, which is valid until the task is submitted again, and its length. */
const uint8_t *doca_comch_consumer_task_post_recv_get_imm_data(
	const struct doca_comch_consumer_task_post_recv *task);
uint32_t doca_comch_consumer_task_post_recv_get_imm_data_len(
	const struct doca_comch_consumer_task_post_recv *task);

/* Creates a completion queue for consumers on the DPA. */
doca_error_t doca_comch_consumer_completion_create(struct doca_comch_consumer_completion **completion);

/* Stops and frees it. Its consumers must have been destroyed. */
doca_error_t doca_comch_consumer_completion_destroy(struct doca_comch_consumer_completion *completion);

/* Sets the thread that it wakes. */
doca_error_t doca_comch_consumer_completion_set_dpa_thread(
	struct doca_comch_consumer_completion *completion, struct doca_dpa_thread *thread);

/* Set and return how many elements it holds, rounded up to a power of two. */
doca_error_t doca_comch_consumer_completion_set_max_num_recv(
	struct doca_comch_consumer_completion *completion, uint32_t count);
doca_error_t doca_comch_consumer_completion_get_max_num_recv(
	const struct doca_comch_consumer_completion *completion, uint32_t *count);

/* Set and return how many consumers can report to it, rounded up to a power of two. */
doca_error_t doca_comch_consumer_completion_set_max_num_consumers(
	struct doca_comch_consumer_completion *completion, uint32_t count);
doca_error_t doca_comch_consumer_completion_get_max_num_consumers(
	const struct doca_comch_consumer_completion *completion, uint32_t *count);

/* Set and return the most immediate data of an element, which must cover that of each consumer. */
doca_error_t doca_comch_consumer_completion_set_imm_data_len(
	struct doca_comch_consumer_completion *completion, uint32_t len);
doca_error_t doca_comch_consumer_completion_get_imm_data_len(
	const struct doca_comch_consumer_completion *completion, uint32_t *len);

/* Starts it, empty and armed. */
doca_error_t doca_comch_consumer_completion_start(struct doca_comch_consumer_completion *completion);

/* Stops it. Its consumers must have been destroyed. */
doca_error_t doca_comch_consumer_completion_stop(struct doca_comch_consumer_completion *completion);

/* Returns the handle by which kernels name it. */
doca_error_t doca_comch_consumer_completion_get_dpa_handle(
	struct doca_comch_consumer_completion *completion, doca_dpa_dev_comch_consumer_completion_t *handle);

DOCA_END_C

#endif
