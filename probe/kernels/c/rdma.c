/* src/rdma.rs declares and explains these entries. */
#include <dpaintrin.h>

#include "dpa_shared.h"

static void send(const struct Port *port, uint64_t offset, uint32_t bytes, uint32_t flags)
{
	doca_dpa_dev_rdma_post_send(port->rdma, port->connection, port->buffer.mmap, port->buffer.address + offset,
				    bytes, flags);
}

__dpa_rpc__ uint64_t post_receives(struct Port port, uint32_t count, uint32_t bytes)
{
	doca_dpa_dev_device_set(port.context);
	while (count--)
		doca_dpa_dev_rdma_post_receive(port.rdma, port.buffer.mmap, port.buffer.address, bytes);
	return 0;
}

__dpa_rpc__ uint64_t post_sends(struct Port port, uint32_t count, uint32_t bytes)
{
	doca_dpa_dev_device_set(port.context);
	while (count--)
		send(&port, 0, bytes, DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH);
	return 0;
}

__dpa_rpc__ uint64_t take_elements(struct Port port, struct dpa_slice out)
{
	doca_dpa_dev_completion_element_t element;
	uint64_t count = 0;

	doca_dpa_dev_device_set(port.context);
	while (count < out.len && doca_dpa_dev_get_completion(port.completion, &element)) {
		struct Taken *taken = (struct Taken *)out.address + count++;

		taken->kind = doca_dpa_dev_get_completion_type(element);
		if (taken->kind == DOCA_DPA_DEV_COMP_RECV_SEND)
			taken->work_index = doca_dpa_dev_rdma_completion_get_wr_index(element);
		if (taken->kind == DOCA_DPA_DEV_COMP_RECV_SEND_IMM)
			taken->immediate = doca_dpa_dev_get_completion_immediate(element);
		doca_dpa_dev_completion_ack(port.completion, 1);
	}
	__dpa_thread_memory_writeback();
	return count;
}

__dpa_rpc__ uint64_t read_after_acknowledging(struct Port port)
{
	doca_dpa_dev_completion_element_t element;

	doca_dpa_dev_device_set(port.context);
	if (!doca_dpa_dev_get_completion(port.completion, &element))
		return 0;
	doca_dpa_dev_completion_ack(port.completion, 1);
	return doca_dpa_dev_get_completion_type(element) + 1;
}

__dpa_rpc__ uint64_t acknowledge_untaken(struct Port port)
{
	doca_dpa_dev_device_set(port.context);
	doca_dpa_dev_completion_ack(port.completion, 1);
	return 0;
}

__dpa_rpc__ uint64_t signal_peer(struct Port port, doca_dpa_dev_sync_event_remote_net_t event)
{
	doca_dpa_dev_device_set(port.context);
	doca_dpa_dev_rdma_signal_add(port.rdma, port.connection, event, 1);
	return 0;
}

__dpa_rpc__ uint64_t change_before_flush(struct Port port)
{
	volatile uint64_t *word = (volatile uint64_t *)port.buffer.address;
	uint64_t start;

	doca_dpa_dev_device_set(port.context);
	*word = 1;
	__dpa_thread_memory_writeback();
	send(&port, 0, 8, DOCA_DPA_DEV_SUBMIT_FLAG_NONE);
	for (start = __dpa_thread_time(); __dpa_thread_time() - start < 1000;)
		;
	*word = 2;
	__dpa_thread_memory_writeback();
	send(&port, 0, 0, DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH);
	return 0;
}

__dpa_rpc__ uint64_t store_and_send(struct Port port, uint64_t value)
{
	doca_dpa_dev_device_set(port.context);
	*(volatile uint64_t *)port.buffer.address = value;
	send(&port, 0, 8, DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH);
	return 0;
}

__dpa_global__ void arm_then_drain(uint64_t argument)
{
	const struct Drain *drain = (const struct Drain *)argument;
	doca_dpa_dev_completion_element_t element;

	doca_dpa_dev_device_set(drain->context);
	doca_dpa_dev_completion_request_notification(drain->completion);
	while (doca_dpa_dev_get_completion(drain->completion, &element)) {
		doca_dpa_dev_completion_ack(drain->completion, 1);
		doca_dpa_dev_sync_event_update_add(drain->taken, 1);
	}
	doca_dpa_dev_thread_reschedule();
}
