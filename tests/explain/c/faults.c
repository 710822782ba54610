/* Kernels that fault, or misuse a queue. */
#include "kernels.h"

static const uint32_t constant = 7;

static __attribute__((noinline)) uint32_t sum(const volatile uint32_t *words, int count)
{
	uint32_t total = 0;

	for (int i = 0; i < count; i++)
		total += words[i]; /* <- overrun */
	return total;
}

__dpa_rpc__ uint64_t overrun(struct rig *rig)
{
	return sum((uint32_t *)rig->words, WRONG ? 6 : 5) + 1; /* <- overrun */
}

/* The host chooses the address. */
__dpa_rpc__ uint64_t load(struct rig *rig)
{
	return *(volatile uint32_t *)rig->extra; /* <- use_after_free null_pointer host_pointer misaligned */
}

__dpa_rpc__ uint64_t write_constant(struct rig *rig)
{
	*(volatile uint32_t *)(WRONG ? (uint64_t)&constant : rig->words) = 8; /* <- write_constant */
	return 0;
}

__dpa_rpc__ uint64_t write_code(struct rig *rig)
{
	*(volatile uint8_t *)(WRONG ? (uint64_t)&sum : rig->words) = 8; /* <- write_code */
	return 0;
}

static __attribute__((noinline)) uint64_t with_table(uint64_t index)
{
	volatile uint64_t table[WRONG ? 1100 : 900];

	table[index] = index;
	return table[index];
}

__dpa_rpc__ uint64_t stack_overflow(struct rig *rig)
{
	return with_table(rig->extra) + 1; /* <- stack_overflow */
}

__dpa_rpc__ uint64_t stale_handle(struct rig *rig)
{
	doca_dpa_dev_sync_event_update_add(rig->extra, 1); /* <- stale_handle */
	return 0;
}

__dpa_rpc__ uint64_t wrong_handle(struct rig *rig)
{
	doca_dpa_dev_completion_request_notification(WRONG ? SIDE(0).rdma : SIDE(0).completion); /* <- wrong_handle */
	return 0;
}

/* Its last call becomes a jump, and the line must still be found. */
__dpa_global__ void forbidden_call(struct rig *rig)
{
	(void)rig;
	WRONG ? doca_dpa_dev_thread_reschedule() : doca_dpa_dev_yield(); /* <- forbidden_call */
}

__dpa_rpc__ uint64_t no_device_set(struct rig *rig)
{
	if (!WRONG)
		doca_dpa_dev_device_set(rig->dpa);
	RECEIVE(0, 8); /* <- no_device_set */
	return 0;
}

__dpa_rpc__ uint64_t watchdog(struct rig *rig)
{
	rig->is_pending = !WRONG;
	/* It waits by the clock, so this is no stall. */
	while (!rig->is_pending) __dpa_thread_time(); /* <- watchdog */
	return 0;
}

__dpa_global__ void dead_context(struct rig *rig)
{
	*(volatile uint32_t *)(WRONG ? rig->extra : rig->words) = 1; /* <- dead_context polled_dead_context */
}

__dpa_rpc__ uint64_t send_queue_full(struct rig *rig)
{
	for (int i = 0; i < DEPTH + WRONG; i++)
		SEND(0, 8, FLUSH | QUIET); /* <- send_queue_full */
	return 0;
}

__dpa_rpc__ uint64_t receive_queue_full(struct rig *rig)
{
	for (int i = 0; i < DEPTH + WRONG; i++)
		RECEIVE(0, 8); /* <- receive_queue_full */
	return 0;
}

__dpa_rpc__ uint64_t completion_overflow(struct rig *rig)
{
	for (int i = 0; i < DEPTH + 1; i++) {
		RECEIVE(1, 8);
		SEND(0, 8, FLUSH); /* <- completion_overflow */
		take(&SIDE(1));
		if (!WRONG)
			take(&SIDE(0));
	}
	return 0;
}

__dpa_rpc__ uint64_t too_many_acknowledged(struct rig *rig)
{
	doca_dpa_dev_completion_element_t element;

	RECEIVE(1, 8);
	SEND(0, 8, FLUSH | QUIET);
	while (!doca_dpa_dev_get_completion(SIDE(1).completion, &element))
		;
	doca_dpa_dev_completion_ack(SIDE(1).completion, 1 + WRONG); /* <- too_many_acknowledged */
	return 0;
}

__dpa_rpc__ uint64_t short_receive(struct rig *rig)
{
	RECEIVE(1, WRONG ? 4 : 8); /* <- short_receive */
	SEND(0, 8, FLUSH); /* <- short_receive */
	return take(&SIDE(0)) != DOCA_DPA_DEV_COMP_SEND;
}

__dpa_rpc__ uint64_t send_outside_mmap(struct rig *rig)
{
	RECEIVE(1, BYTES);
	SEND(0, BYTES + WRONG, FLUSH); /* <- send_outside_mmap */
	return take(&SIDE(0)) != DOCA_DPA_DEV_COMP_SEND;
}

__dpa_rpc__ uint64_t one_message(struct rig *rig)
{
	RECEIVE(1, 8); /* <- lost_connection */
	SEND(0, 8, FLUSH); /* <- lost_connection failed_send */
	return take(&SIDE(0)) != DOCA_DPA_DEV_COMP_SEND;
}
