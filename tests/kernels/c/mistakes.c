/* Mistakes that the safe Rust API does not let a kernel make. */
#include <dpaintrin.h>

#include "dpa_shared.h"

__dpa_rpc__ uint64_t c_unflushed_write(struct Port port, struct dpa_region to, struct dpa_region from)
{
	doca_dpa_dev_rdma_post_write(port.rdma, port.connection, to.mmap, to.address, from.mmap, from.address,
				     from.len * 8, DOCA_DPA_DEV_SUBMIT_FLAG_NONE);
	return 0;
}

__dpa_rpc__ uint64_t c_store_to_host(struct dpa_region memory, uint32_t writes_back)
{
	*(volatile uint64_t *)doca_dpa_dev_mmap_get_external_ptr(memory.mmap, memory.address) = 42;
	if (writes_back)
		__dpa_thread_window_writeback();
	return 0;
}

/* The host changes the word between the first read and the second. */
__dpa_global__ void c_read_twice(struct dpa_region memory, doca_dpa_dev_sync_event_t step, struct dpa_slice out)
{
	volatile uint64_t *word = (uint64_t *)doca_dpa_dev_mmap_get_external_ptr(memory.mmap, memory.address);
	uint64_t *seen = (uint64_t *)out.address;

	seen[0] = *word;
	doca_dpa_dev_sync_event_update_set(step, 1);
	doca_dpa_dev_sync_event_wait_gt(step, 1, UINT64_MAX);
	seen[1] = *word;
	__dpa_thread_window_read_inv();
	seen[2] = *word;
}

__dpa_rpc__ uint64_t c_mistake(uint32_t which, struct Port port)
{
	static const uint64_t constant = 1;
	doca_dpa_dev_completion_element_t element;

	switch (which) {
	case 0:
		doca_dpa_dev_completion_ack(port.completion, 1);
		break;
	case 1:
		doca_dpa_dev_get_completion(port.rdma, &element);
		break;
	case 2:
		doca_dpa_dev_thread_reschedule();
		break;
	case 3:
		*(volatile uint64_t *)&constant = 2;
		break;
	case 4:
		return *(volatile uint64_t *)((uintptr_t)&element + port.reserved + 1);
	case 5:
		((void (*)(void))(uintptr_t)port.reserved)();
		break;
	case 6:
		for (;;)
			doca_dpa_dev_rdma_post_send(port.rdma, port.connection, 0, 0, 0, DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH);
	default:
		for (;;)
			doca_dpa_dev_rdma_post_receive(port.rdma, 0, 0, 0);
	}
	return 1;
}
