/* Kernels that do what one card owner warns of. */
#include "kernels.h"

#define WORD(n) (((volatile uint32_t *)rig->words)[n])

__dpa_rpc__ uint64_t wake(struct rig *rig)
{
	doca_dpa_dev_thread_notify(SIDE(1).notification);
	return 0;
}

__dpa_rpc__ uint64_t wake_both(struct rig *rig)
{
	doca_dpa_dev_thread_notify(SIDE(0).notification);
	return wake(rig);
}

__dpa_global__ void notified_from_launch(struct rig *rig)
{
	if (WRONG)
		doca_dpa_dev_thread_notify(SIDE(1).notification); /* <- notified_from_launch */
	else
		SIGNAL(done);
}

__dpa_rpc__ uint64_t notified_without_fence(struct rig *rig)
{
	WORD(0) = 1; /* <- notified_without_fence */
	if (!WRONG)
		FENCE();
	wake(rig);
	FENCE();
	return 0;
}

__dpa_global__ void pass_word_on(uint64_t argument)
{
	struct rig *rig = (struct rig *)argument;

	FENCE();
	doca_dpa_dev_sync_event_update_set(rig->done, WORD(0)); /* <- notified_without_fence */
	doca_dpa_dev_thread_finish();
}

__dpa_rpc__ uint64_t send_one(struct rig *rig)
{
	RECEIVE(1, 8);
	SEND(0, 8, FLUSH | QUIET);
	return 0;
}

__dpa_global__ void armed_before_draining(uint64_t argument)
{
	struct rig *rig = (struct rig *)argument;

	if (SIDE(1).wakes++ == 0) {
		if (WRONG)
			doca_dpa_dev_completion_request_notification(SIDE(1).completion);
		take(&SIDE(1));
		if (!WRONG)
			doca_dpa_dev_completion_request_notification(SIDE(1).completion);
		SIGNAL(done);
	}
	doca_dpa_dev_thread_reschedule(); /* <- armed_before_draining */
}

__dpa_global__ void shared_event(struct rig *rig)
{
	if (WRONG || __atomic_fetch_add(&WORD(0), 1, __ATOMIC_ACQ_REL) == 1)
		SIGNAL(first); /* <- shared_event */
}

/* The host starts this twice. Its twin needs nothing of the later launch. */
__dpa_global__ void later_launch(struct rig *rig, uint64_t is_later)
{
	if (is_later)
		__atomic_store_n(&WORD(0), 1, __ATOMIC_RELEASE);
	while (WRONG && !__atomic_load_n(&WORD(0), __ATOMIC_ACQUIRE)) /* <- later_launch */
		;
}

/* Two threads meet. The twin's have an execution unit each. */
__dpa_global__ void same_unit(uint64_t argument)
{
	struct rig *rig = (struct rig *)argument;
	uint32_t place = __atomic_fetch_add(&WORD(0), 1, __ATOMIC_ACQ_REL);

	while (__atomic_load_n(&WORD(0), __ATOMIC_ACQUIRE) < 2) /* <- same_unit */
		;
	if (place == 0)
		SIGNAL(done);
	doca_dpa_dev_thread_finish();
}

/* The host of its twin sets the count. */
__dpa_rpc__ uint64_t unset_retry_count(struct rig *rig)
{
	SEND(0, 8, FLUSH); /* <- unset_retry_count */
	pause_a_moment(rig);
	RECEIVE(1, 8);
	return take(&SIDE(0));
}

__dpa_rpc__ uint64_t load_reserved(struct rig *rig)
{
	if (WRONG)
		return __sync_val_compare_and_swap(&WORD(0), 0, 1); /* <- load_reserved */
	return __atomic_exchange_n(&WORD(0), 1, __ATOMIC_SEQ_CST);
}

__dpa_rpc__ uint64_t invalidated_store(struct rig *rig)
{
	*window(rig) = 1; /* <- invalidated_store */
	if (!WRONG)
		__dpa_thread_window_writeback();
	__dpa_thread_window_read_inv(); /* <- invalidated_store */
	__dpa_thread_window_writeback();
	return 0;
}

/* The host copies the word afterwards. */
__dpa_rpc__ uint64_t returned_without_write_back(struct rig *rig)
{
	WORD(0) = 1; /* <- returned_without_write_back */
	if (!WRONG)
		__dpa_thread_memory_writeback();
	return 0;
}
