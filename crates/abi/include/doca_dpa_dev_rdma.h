/* For kernels: RDMA. Each call with buf in its name is the one before it, for buffer handles. */
#ifndef DPA_RS_DOCA_DPA_DEV_RDMA_H
#define DPA_RS_DOCA_DPA_DEV_RDMA_H

#include <doca_dpa_dev.h>
#include <doca_dpa_dev_buf.h>
#include <doca_dpa_dev_sync_event.h>

DOCA_BEGIN_C

/* Offers memory for the next message on any connection. */
void doca_dpa_dev_rdma_post_receive(
	doca_dpa_dev_rdma_t rdma, doca_dpa_dev_mmap_t mmap, uint64_t address, size_t len);

void doca_dpa_dev_rdma_post_buf_receive(doca_dpa_dev_rdma_t rdma, doca_dpa_dev_buf_t to);

/* Says that so many received messages have been dealt with. */
void doca_dpa_dev_rdma_receive_ack(doca_dpa_dev_rdma_t rdma, uint32_t count);

/* Sends into the peer's next receive. */
void doca_dpa_dev_rdma_post_send(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_mmap_t mmap, uint64_t address,
	size_t len, uint32_t flags);

void doca_dpa_dev_rdma_post_buf_send(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_buf_t from, uint32_t flags);

/* Sends, with a number for the peer's completion. */
void doca_dpa_dev_rdma_post_send_imm(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_mmap_t mmap, uint64_t address,
	size_t len, uint32_t immediate, uint32_t flags);

void doca_dpa_dev_rdma_post_buf_send_imm(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_buf_t from, uint32_t immediate,
	uint32_t flags);

/* Writes to the peer's memory. */
void doca_dpa_dev_rdma_post_write(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_mmap_t to_mmap, uint64_t to,
	doca_dpa_dev_mmap_t from_mmap, uint64_t from, size_t len, uint32_t flags);

void doca_dpa_dev_rdma_post_buf_write(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_buf_t to, doca_dpa_dev_buf_t from,
	uint32_t flags);

/* Writes, and uses up a receive to tell the peer. */
void doca_dpa_dev_rdma_post_write_imm(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_mmap_t to_mmap, uint64_t to,
	doca_dpa_dev_mmap_t from_mmap, uint64_t from, size_t len, uint32_t immediate, uint32_t flags);

void doca_dpa_dev_rdma_post_buf_write_imm(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_buf_t to, doca_dpa_dev_buf_t from,
	uint32_t immediate, uint32_t flags);

/* Reads the peer's memory. */
void doca_dpa_dev_rdma_post_read(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_mmap_t to_mmap, uint64_t to,
	doca_dpa_dev_mmap_t from_mmap, uint64_t from, size_t len, uint32_t flags);

void doca_dpa_dev_rdma_post_buf_read(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_buf_t to, doca_dpa_dev_buf_t from,
	uint32_t flags);

/* Adds to eight bytes of the peer's memory, atomically. */
void doca_dpa_dev_rdma_post_atomic_fetch_add(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_mmap_t mmap, uint64_t address,
	uint64_t value, uint32_t flags);

void doca_dpa_dev_rdma_post_buf_atomic_fetch_add(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_buf_t to, uint64_t value,
	uint32_t flags);

/* Sets a peer's event after all earlier work. It flushes, and gives no completion. */
void doca_dpa_dev_rdma_signal_set(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_sync_event_remote_net_t event,
	uint64_t value);

/* The same, but adds. */
void doca_dpa_dev_rdma_signal_add(
	doca_dpa_dev_rdma_t rdma, uint32_t connection, doca_dpa_dev_sync_event_remote_net_t event,
	uint64_t value);

/* The slot that the completed work had in its queue. */
uint32_t doca_dpa_dev_rdma_completion_get_wr_index(doca_dpa_dev_completion_element_t element);

DOCA_END_C

#endif
