/* A thread that sends each message back after a copy, and makes the mistake that its argument names. */
#include <doca_dpa_dev_comch_msgq.h>

#include "dpa_shared.h"

static void answer(const struct QueueMistake *arg, const uint8_t *message, uint32_t len)
{
	const struct dpa_comch_producer *out = &arg->queues.to_cpu;
	const struct dpa_region *memory = &arg->memory;
	uint32_t flags = DOCA_DPA_DEV_SUBMIT_FLAG_OPTIMIZE_REPORTS;

	if (arg->which != NEVER_FLUSHES)
		flags |= DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH;
	while (doca_dpa_dev_comch_producer_is_consumer_empty(out->producer, out->consumer_id))
		;
	doca_dpa_dev_comch_producer_dma_copy(out->producer, out->consumer_id, memory->mmap, memory->address + 256,
					     memory->mmap, memory->address, arg->which == COPIES_200_BYTES ? 200 : 256,
					     message, len, flags);
}

__dpa_global__ void c_echo(uint64_t address)
{
	const struct QueueMistake *arg = (const struct QueueMistake *)address;
	const struct dpa_comch_consumer *in = &arg->queues.from_cpu;
	doca_dpa_dev_comch_consumer_completion_element_t element;
	uint32_t len;

	if (arg->which == POLLS_WRONG_KIND)
		doca_dpa_dev_get_completion(in->completion, &element);
	if (arg->which == ARMS_FIRST)
		doca_dpa_dev_comch_consumer_completion_request_notification(in->completion);
	while (doca_dpa_dev_comch_consumer_get_completion(in->completion, &element)) {
		const uint8_t *message = doca_dpa_dev_comch_consumer_get_completion_imm(element, &len);

		if (doca_dpa_dev_comch_consumer_get_completion_producer_id(element) != 1)
			break;
		answer(arg, message, len);
		doca_dpa_dev_comch_consumer_completion_ack(in->completion, 1);
		if (arg->which == READS_AFTER_ACK && *(const volatile uint8_t *)message == 0xee)
			doca_dpa_dev_thread_finish();
		if (arg->which != POSTS_NO_RECEIVE)
			doca_dpa_dev_comch_consumer_ack(in->consumer, arg->which == POSTS_TOO_MANY ? 3 : 1);
	}
	if (arg->which != ARMS_FIRST && arg->which != NEVER_ARMS)
		doca_dpa_dev_comch_consumer_completion_request_notification(in->completion);
	doca_dpa_dev_thread_reschedule();
}
