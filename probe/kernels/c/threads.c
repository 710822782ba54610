/* src/threads.rs declares and explains these entries. */
#include <doca_dpa_dev_comch_msgq.h>
#include <dpaintrin.h>

#include "dpa_shared.h"

static void spin_for(uint64_t microseconds)
{
	uint64_t start = __dpa_thread_time();

	while (__dpa_thread_time() - start < microseconds)
		;
}

__dpa_global__ void read_acknowledged_message(uint64_t argument)
{
	const struct Inbox *inbox = (const struct Inbox *)argument;
	doca_dpa_dev_comch_consumer_completion_element_t element;
	uint32_t len;

	if (doca_dpa_dev_comch_consumer_get_completion(inbox->queue.completion, &element)) {
		const volatile uint8_t *message = doca_dpa_dev_comch_consumer_get_completion_imm(element, &len);

		doca_dpa_dev_comch_consumer_completion_ack(inbox->queue.completion, 1);
		doca_dpa_dev_sync_event_update_set(inbox->report, *message + 1);
	}
	doca_dpa_dev_thread_finish();
}

__dpa_global__ void count_wake_ups(uint64_t argument)
{
	const struct Task *task = (const struct Task *)argument;

	doca_dpa_dev_sync_event_update_add(task->report, 1);
	doca_dpa_dev_sync_event_wait_gt(task->gate, 0, UINT64_MAX);
	doca_dpa_dev_thread_reschedule();
}

__dpa_global__ void count_and_return(uint64_t argument)
{
	doca_dpa_dev_sync_event_update_add(((const struct Task *)argument)->report, 1);
}

__dpa_global__ void report_word(uint64_t argument)
{
	const struct Task *task = (const struct Task *)argument;

	doca_dpa_dev_sync_event_update_set(task->report, *(volatile uint64_t *)task->words.address + 1);
	doca_dpa_dev_thread_reschedule();
}

__dpa_global__ void await_partner(uint64_t argument)
{
	const struct Task *task = (const struct Task *)argument;
	uint64_t *count = (uint64_t *)task->words.address, start = __dpa_thread_time();
	uint64_t seen = __atomic_add_fetch(count, 1, __ATOMIC_ACQ_REL);

	while (seen < 2 && __dpa_thread_time() - start < 1000000)
		seen = __atomic_load_n(count, __ATOMIC_ACQUIRE);
	doca_dpa_dev_sync_event_update_set(task->report, seen + 1);
	doca_dpa_dev_thread_finish();
}

__dpa_rpc__ uint64_t store_and_notify(struct dpa_slice word, uint64_t value,
				      doca_dpa_dev_notification_completion_t thread)
{
	*(volatile uint64_t *)word.address = value;
	doca_dpa_dev_thread_notify(thread);
	spin_for(1000);
	return 0;
}

__dpa_global__ void notify_in_launch(doca_dpa_dev_notification_completion_t thread)
{
	doca_dpa_dev_thread_notify(thread);
}

__dpa_global__ void add_to_event(doca_dpa_dev_sync_event_t event, uint64_t count)
{
	while (count--)
		doca_dpa_dev_sync_event_update_add(event, 1);
}

__dpa_global__ void await_event(doca_dpa_dev_sync_event_t event, struct dpa_slice seen)
{
	uint64_t start = __dpa_thread_time(), value = 0;

	while (!value && __dpa_thread_time() - start < 1000000)
		doca_dpa_dev_sync_event_get(event, &value);
	*(uint64_t *)seen.address = value;
	__dpa_thread_memory_writeback();
}

__dpa_rpc__ uint64_t spin(uint64_t microseconds)
{
	spin_for(microseconds);
	return 0;
}
