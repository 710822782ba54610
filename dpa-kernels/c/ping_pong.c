/* The ping-pong in C. src/ping_pong/ is the same in Rust, and declares the types and constants. */
#include <stdbool.h>

#include <dpaintrin.h>

#include "dpa_shared.h"

__forceinline uint64_t next_word(uint64_t word)
{
	return word * PAYLOAD_FACTOR + 1;
}

__forceinline bool bad_payload(struct Progress *progress, uint64_t word, uint64_t expected, uint64_t found)
{
	progress->failure = BAD_PAYLOAD;
	progress->word = word;
	progress->expected = expected;
	progress->found = found;
	return false;
}

__forceinline bool check(const struct Endpoint *endpoint, struct Progress *progress, uint64_t expected)
{
	const uint64_t *message = (const uint64_t *)endpoint->inbox.address;
	uint64_t last = endpoint->inbox.len - 1, mask = UINT64_MAX >> (-endpoint->size % 8 * 8);

	for (uint64_t index = 0; index < last; index++) {
		if (message[index] != expected)
			return bad_payload(progress, index, expected, message[index]);
		expected = next_word(expected);
	}
	return !((message[last] ^ expected) & mask) || bad_payload(progress, last, expected & mask, message[last] & mask);
}

__forceinline void post_receive(const struct Endpoint *endpoint)
{
	const struct dpa_region *inbox = &endpoint->inbox;

	doca_dpa_dev_rdma_post_receive(endpoint->rdma, inbox->mmap, inbox->address, inbox->len * sizeof(uint64_t));
}

__forceinline void post_send(const struct Endpoint *endpoint, uint64_t sequence)
{
	const struct dpa_region outbox = endpoint->outbox;
	uint64_t *message = (uint64_t *)outbox.address, word = sequence + endpoint->own_salt;

	for (uint64_t index = 0; index < outbox.len; index++) {
		message[index] = word;
		word = next_word(word);
	}
	__dpa_thread_memory_writeback();
	doca_dpa_dev_rdma_post_send(endpoint->rdma, endpoint->connection, outbox.mmap, outbox.address, endpoint->size,
				    DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH | DOCA_DPA_DEV_SUBMIT_FLAG_OPTIMIZE_REPORTS);
}

__forceinline void time_round_trip(const struct Endpoint *endpoint, struct Progress *progress)
{
	uint64_t now = __dpa_thread_cycles(), *began = (uint64_t *)endpoint->began;
	/* A thread may wake on another execution unit, whose counter may be behind. */
	uint64_t time = now > *began ? now - *began : 0;
	uint64_t dropped = 63 - BUCKET_BITS - __builtin_clzl(time | 1 << BUCKET_BITS);
	uint64_t bucket = (dropped << BUCKET_BITS) + (time >> dropped);

	*began = now;
	progress->min = time < progress->min ? time : progress->min;
	progress->max = time > progress->max ? time : progress->max;
	((uint64_t *)endpoint->histogram.address)[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
}

/* Handles one completion, and returns whether more messages are expected. */
__forceinline bool on_completion(const struct Endpoint *endpoint, struct Progress *progress, uint32_t type)
{
	uint64_t sequence = progress->received;

	if (type != DOCA_DPA_DEV_COMP_RECV_SEND) {
		progress->failure = BAD_COMPLETION;
		progress->found = type;
		return false;
	}
	if (!check(endpoint, progress, sequence + endpoint->peer_salt))
		return false;
	progress->received = sequence + 1;

	bool more = sequence + 1 != endpoint->iterations;

	if (more)
		post_receive(endpoint);
	if (endpoint->is_ping)
		time_round_trip(endpoint, progress);
	/* Pong answers every message. Ping sends nothing after the last answer. */
	if (more || !endpoint->is_ping)
		post_send(endpoint, sequence + endpoint->is_ping);
	return more;
}

__attribute__((cold, noinline)) static void finish(const struct Endpoint *endpoint, const struct Progress *progress)
{
	DOCA_DPA_DEV_LOG_DBG("%s is finished after %lu messages\n", endpoint->is_ping ? "ping" : "pong", progress->received);
	__dpa_thread_memory_writeback();
	doca_dpa_dev_sync_event_update_set(endpoint->done, 1);
	doca_dpa_dev_thread_finish();
}

__forceinline bool poll_once(const struct Endpoint *endpoint, uint32_t *type)
{
	doca_dpa_dev_completion_element_t element;

	if (!doca_dpa_dev_get_completion(endpoint->completion, &element))
		return false;
	*type = doca_dpa_dev_get_completion_type(element);
	doca_dpa_dev_completion_ack(endpoint->completion, 1);
	return true;
}

/* Even a thread that polls must reschedule when its budget is spent, or the watchdog would end it. */
__attribute__((noinline)) static bool poll(const struct Endpoint *restrict endpoint, struct Progress *restrict progress)
{
	uint32_t type;

	for (uint64_t spent = 0; spent < endpoint->budget; spent++) {
		if (poll_once(endpoint, &type)) {
			if (!on_completion(endpoint, progress, type))
				return false;
			spent += endpoint->inbox.len;
		}
	}
	return true;
}

__dpa_global__ void c_thread_kernel(uint64_t argument)
{
	const struct Endpoint *endpoint = (const struct Endpoint *)argument;
	struct Progress *progress = (struct Progress *)doca_dpa_dev_thread_get_local_storage();
	uint32_t type;

	doca_dpa_dev_device_set(endpoint->context);
	if (endpoint->budget ? poll(endpoint, progress)
			     : !poll_once(endpoint, &type) || on_completion(endpoint, progress, type)) {
		doca_dpa_dev_completion_request_notification(endpoint->completion);
		doca_dpa_dev_thread_reschedule();
	} else {
		finish(endpoint, progress);
	}
}

__dpa_rpc__ uint64_t c_trigger_first_iteration_rpc(struct Endpoint ping, struct Endpoint pong)
{
	doca_dpa_dev_device_set(ping.context);
	post_receive(&ping);
	post_receive(&pong);
	*(uint64_t *)ping.began = __dpa_thread_cycles();
	post_send(&ping, 0);
	return 0;
}

__dpa_rpc__ uint64_t c_trigger_one_side_rpc(struct Endpoint side)
{
	doca_dpa_dev_device_set(side.context);
	post_receive(&side);
	if (side.is_ping) {
		*(uint64_t *)side.began = __dpa_thread_cycles();
		post_send(&side, 0);
	}
	return 0;
}
