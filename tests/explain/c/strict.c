/* Kernels that work here by luck, as they may on a card. */
#include "kernels.h"

struct padded {
	uint8_t tag;
	uint64_t value;
};

static __attribute__((noinline)) void copy(struct padded *to, const struct padded *from)
{
	*to = *from;
}

/* Its twin copies padding that was never written, which is no mistake. */
__dpa_rpc__ uint64_t unwritten_branch(struct rig *rig)
{
	struct padded *fresh = (struct padded *)rig->fresh, local;

	fresh->tag = 1;
	if (!WRONG)
		fresh->value = 2;
	copy(&local, fresh);
	if (local.tag == 1 && local.value == 3) /* <- unwritten_branch */
		SIGNAL(first);
	return 0;
}

__dpa_rpc__ uint64_t unwritten_counter(struct rig *rig)
{
	volatile uint64_t *counter = (uint64_t *)rig->fresh;

	if (!WRONG)
		*counter = 0;
	*counter += 1; /* <- unwritten_counter */
	return 0;
}

__dpa_rpc__ uint64_t unwritten_argument(struct rig *rig)
{
	doca_dpa_dev_sync_event_update_set(rig->first, *(uint64_t *)(WRONG ? rig->fresh : rig->words)); /* <- unwritten_argument */
	return 0;
}

/* Only the bytes of a message count as written, and not all of its buffer. */
__dpa_rpc__ uint64_t past_the_message(struct rig *rig)
{
	RECEIVE(1, BYTES);
	SEND(0, 8, FLUSH | QUIET);
	take(&SIDE(1));
	return ((uint64_t *)SIDE(1).buffer)[WRONG]; /* <- past_the_message */
}

__dpa_rpc__ uint64_t unwritten_message(struct rig *rig)
{
	RECEIVE(0, 8);
	if (!WRONG)
		*(uint64_t *)SIDE(1).buffer = 1;
	__dpa_thread_memory_writeback();
	SEND(1, 8, FLUSH); /* <- unwritten_message */
	return take(&SIDE(1));
}

__dpa_rpc__ uint64_t no_write_back(struct rig *rig)
{
	*window(rig) = 1; /* <- no_write_back */
	if (!WRONG)
		__dpa_thread_window_writeback();
	return 0;
}

__dpa_rpc__ uint64_t late_write_back(struct rig *rig)
{
	*window(rig) = 1; /* <- late_write_back */
	if (!WRONG)
		__dpa_thread_window_writeback();
	SIGNAL(first); /* <- late_write_back */
	__dpa_thread_window_writeback();
	return 0;
}

/* The host calls it twice, and changes its memory in between. */
__dpa_rpc__ uint64_t no_invalidation(struct rig *rig)
{
	if (!WRONG)
		__dpa_thread_window_read_inv();
	return *window(rig); /* <- no_invalidation */
}

__dpa_rpc__ uint64_t changed_in_flight(struct rig *rig)
{
	RECEIVE(1, 8);
	SEND(0, 8, FLUSH); /* <- changed_in_flight */
	if (!WRONG)
		take(&SIDE(0));
	*(volatile uint64_t *)SIDE(0).buffer += 1; /* <- changed_in_flight */
	return 0;
}

__dpa_rpc__ uint64_t freed_with_work(struct rig *rig)
{
	RECEIVE(1, 8); /* <- freed_with_work */
	return 0;
}

__dpa_rpc__ uint64_t source_not_written_back(struct rig *rig)
{
	RECEIVE(1, 8);
	*(volatile uint64_t *)SIDE(0).buffer = 1; /* <- source_not_written_back */
	if (!WRONG)
		__dpa_thread_memory_writeback();
	SEND(0, 8, FLUSH); /* <- source_not_written_back */
	return take(&SIDE(0));
}

/* The host copies the word when the thread has signalled. */
__dpa_global__ void result_not_written_back(uint64_t argument)
{
	struct rig *rig = (struct rig *)argument;

	*(volatile uint32_t *)rig->words = 1; /* <- result_not_written_back */
	if (!WRONG)
		__dpa_thread_memory_writeback();
	SIGNAL(done);
	doca_dpa_dev_thread_finish();
}

/* The message has long arrived when its source is changed. */
__dpa_rpc__ uint64_t source_reused_later(struct rig *rig)
{
	RECEIVE(1, 8);
	SEND(0, 8, FLUSH); /* <- source_reused_later */
	take(&SIDE(1));
	if (!WRONG)
		take(&SIDE(0));
	*(volatile uint64_t *)SIDE(0).buffer += 1; /* <- source_reused_later */
	return 0;
}

/* Unsignaled work has no completion, and the arrival of its message must do. */
__dpa_rpc__ uint64_t unsignaled_source_reused(struct rig *rig)
{
	RECEIVE(1, 8);
	SEND(0, 8, FLUSH | QUIET); /* <- unsignaled_source_reused */
	pause_a_moment(rig);
	if (!WRONG)
		take(&SIDE(1));
	*(volatile uint64_t *)SIDE(0).buffer += 1; /* <- unsignaled_source_reused */
	return 0;
}

__dpa_rpc__ uint64_t message_overwritten(struct rig *rig)
{
	RECEIVE(1, 8); /* <- message_overwritten */
	SEND(0, 8, FLUSH);
	take(&SIDE(0));
	if (!WRONG)
		take(&SIDE(1));
	*(volatile uint64_t *)SIDE(1).buffer = 5; /* <- message_overwritten */
	return 0;
}

__dpa_rpc__ uint64_t slot_not_freed(struct rig *rig)
{
	for (int i = 0; i <= DEPTH; i++) {
		RECEIVE(1, 8);
		SEND(0, 8, i ? FLUSH | QUIET : FLUSH); /* <- slot_not_freed */
		take(&SIDE(1));
		if (!WRONG && i == 0)
			take(&SIDE(0));
	}
	return 0;
}

/* The source of one send lies inside that of another. */
__dpa_rpc__ uint64_t overlapping_sources(struct rig *rig)
{
	RECEIVE(1, 8);
	RECEIVE(1, BYTES);
	doca_dpa_dev_rdma_post_send(SIDE(0).rdma, 0, SIDE(0).mmap, SIDE(0).buffer + 8, 8, 0);
	SEND(0, BYTES, FLUSH); /* <- overlapping_sources */
	if (!WRONG)
		take(&SIDE(0)), take(&SIDE(0));
	((volatile uint64_t *)SIDE(0).buffer)[4] = 1; /* <- overlapping_sources */
	return 0;
}
