/* For kernels: Comch's message queues. */
#ifndef DPA_RS_DOCA_DPA_DEV_COMCH_MSGQ_H
#define DPA_RS_DOCA_DPA_DEV_COMCH_MSGQ_H

#include <stddef.h>
#include <stdint.h>

#include <doca_dpa_dev.h>
#include <doca_dpa_dev_buf.h>
#include <doca_dpa_dev_sync_event.h>

DOCA_BEGIN_C

/* Takes the next element. Returns 1 if there was one, and otherwise 0. */
int doca_dpa_dev_comch_consumer_get_completion(
	doca_dpa_dev_comch_consumer_completion_t completion,
	doca_dpa_dev_comch_consumer_completion_element_t *element);

/* Returns an element's immediate data, which is valid until the element is acknowledged. */
const uint8_t *doca_dpa_dev_comch_consumer_get_completion_imm(
	doca_dpa_dev_comch_consumer_completion_element_t element, uint32_t *len);

/* Returns the id of the producer that has sent. */
uint32_t doca_dpa_dev_comch_consumer_get_completion_producer_id(
	doca_dpa_dev_comch_consumer_completion_element_t element);

/* Frees the oldest `count` elements. That posts no receive. */
void doca_dpa_dev_comch_consumer_completion_ack(
	doca_dpa_dev_comch_consumer_completion_t completion, uint64_t count);

/* Arms the completion, so that its next element wakes the thread. */
void doca_dpa_dev_comch_consumer_completion_request_notification(
	doca_dpa_dev_comch_consumer_completion_t completion);

/* Posts `count` receives. A consumer starts with none. */
void doca_dpa_dev_comch_consumer_ack(doca_dpa_dev_comch_consumer_t consumer, uint32_t count);

/* Returns 1 if the consumer has no receive for another send, and otherwise 0. */
int doca_dpa_dev_comch_producer_is_consumer_empty(doca_dpa_dev_comch_producer_t producer, uint32_t consumer_id);

/* Sends immediate data, which is read during the call. */
void doca_dpa_dev_comch_producer_post_send_imm_only(
	doca_dpa_dev_comch_producer_t producer, uint32_t consumer_id, const uint8_t *immediate,
	uint32_t immediate_len, uint32_t flags);

/*
 * Copies `len` bytes, and then sends immediate data. `len` must be at most 128, or a multiple of 128 up to
 * 8192.
 */
void doca_dpa_dev_comch_producer_dma_copy(
	doca_dpa_dev_comch_producer_t producer, uint32_t consumer_id, doca_dpa_dev_mmap_t to_mmap, uint64_t to,
	doca_dpa_dev_mmap_t from_mmap, uint64_t from, size_t len, const uint8_t *immediate,
	uint32_t immediate_len, uint32_t flags);

DOCA_END_C

#endif
