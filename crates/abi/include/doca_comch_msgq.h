/* Comch message queues, each of which carries immediate data one way between the CPU and the DPA. */
#ifndef DPA_RS_DOCA_COMCH_MSGQ_H
#define DPA_RS_DOCA_COMCH_MSGQ_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_comch_consumer;
struct doca_comch_msgq;
struct doca_comch_producer;
struct doca_dev;
struct doca_dpa;

/* Creates a queue with room for one producer and one consumer, both on the CPU. */
doca_error_t doca_comch_msgq_create(struct doca_dev *dev, struct doca_comch_msgq **queue);

/* Frees the queue. Its producers and consumers must have been destroyed. */
doca_error_t doca_comch_msgq_destroy(struct doca_comch_msgq *queue);

/* Set how many producers, and how many consumers, it can have. */
doca_error_t doca_comch_msgq_set_max_num_producers(struct doca_comch_msgq *queue, uint32_t count);
doca_error_t doca_comch_msgq_set_max_num_consumers(struct doca_comch_msgq *queue, uint32_t count);

/* Put its producers, or its consumers, on the DPA. */
doca_error_t doca_comch_msgq_set_dpa_producer(struct doca_comch_msgq *queue, struct doca_dpa *dpa);
doca_error_t doca_comch_msgq_set_dpa_consumer(struct doca_comch_msgq *queue, struct doca_dpa *dpa);

/* Starts the queue, so that producers and consumers can be made. */
doca_error_t doca_comch_msgq_start(struct doca_comch_msgq *queue);

/* Stops the queue. Its producers and consumers must have been destroyed. */
doca_error_t doca_comch_msgq_stop(struct doca_comch_msgq *queue);

/* Creates a producer. */
doca_error_t doca_comch_msgq_producer_create(
	struct doca_comch_msgq *queue, struct doca_comch_producer **producer);

/* Creates a consumer. The first of each queue has the id 1. */
doca_error_t doca_comch_msgq_consumer_create(
	struct doca_comch_msgq *queue, struct doca_comch_consumer **consumer);

DOCA_END_C

#endif
