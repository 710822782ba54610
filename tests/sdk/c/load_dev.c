/* Kernels that wait for each other through memory, and unusual C. */
#include <doca_dpa_dev.h>
#include <doca_dpa_dev_rdma.h>
#include <doca_dpa_dev_sync_event.h>
#include <doca_pcc_dev_utils.h>

static uint64_t next_ticket, serving, total;

static __always_inline uint64_t acquire(uint64_t *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

__dpa_global__ void take_turns(int rounds)
{
	while (rounds-- > 0) {
		uint64_t ticket = __atomic_fetch_add(&next_ticket, 1, __ATOMIC_RELAXED);

		while (acquire(&serving) != ticket)
			;
		total++;
		__atomic_store_n(&serving, ticket + 1, __ATOMIC_RELEASE);
	}
	__dpa_thread_memory_writeback();
}

__dpa_rpc__ uint64_t read_total(void)
{
	return total;
}

__dpa_global__ void spin_in_vain(void)
{
	while (acquire(&serving) != 7)
		;
}

/* The last launch sets the event that all the others wait for. */
__dpa_global__ void wait_or_release(uint64_t event, int releases)
{
	if (releases)
		doca_dpa_dev_sync_event_update_set(event, 1);
	doca_dpa_dev_sync_event_wait_gt(event, 0, UINT64_MAX);
}

__dpa_global__ void do_nothing(void)
{
}

__attribute__((section(".counters"))) uint64_t in_own_section = 40;
__attribute__((section(".limits"))) const uint64_t constant_in_own_section[2] = {1, 2};
extern int optional(void) __attribute__((weak));

__dpa_rpc__ uint64_t unusual_c(int one)
{
	_Complex double quotient = __builtin_complex(-5.0 * one, 10.0) / __builtin_complex(1.0 * one, 2.0);
	uint64_t fields = 0x0102030405060708, taken = 0;

	__extract_fields(&taken, &fields, 0, 1, 2, 4, 4, -2);
	if (__real__ quotient != 3 || __imag__ quotient != 4 || taken != 0x040300000607 || __NV_DPA != __NV_DPA_BF3)
		return 0;
	in_own_section += constant_in_own_section[one];
	return in_own_section + (optional ? optional() : 0) + (doca_pcc_dev_get_timer() >> 63);
}

/* Sends two messages to itself, and checks what their elements say. Returns the line of a failure. */
#define EXPECT(fact) \
	if (!(fact)) \
		return __LINE__

__dpa_rpc__ uint64_t check_elements(uint64_t rdma, uint64_t completion, uint32_t map, uint64_t address)
{
	doca_dpa_dev_completion_element_t element;
	uint64_t before = __dpa_thread_time() * 1000;
	uint32_t sends = 0, receives = 0;

	for (int n = 0; n < 2; n++) {
		doca_dpa_dev_rdma_post_receive(rdma, map, address + 8 * n, 8);
		doca_dpa_dev_rdma_post_send(rdma, 0, map, address + 16, 8, DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH);
	}
	while (sends + receives < 4) {
		if (!doca_dpa_dev_get_completion(completion, &element))
			continue;
		int is_send = doca_dpa_dev_get_completion_type(element) == DOCA_DPA_DEV_COMP_SEND;
		uint64_t time = doca_dpa_dev_completion_element_get_timestamp(element);

		EXPECT(doca_dpa_dev_completion_element_get_qpn(element) != 0);
		EXPECT((doca_dpa_dev_completion_element_get_srqn(element) == 0) == is_send);
		EXPECT(doca_dpa_dev_completion_element_get_swqe_opcode(element) == (is_send ? 0x0a : 0));
		EXPECT(doca_dpa_dev_completion_element_get_wqe_counter(element) == (is_send ? sends++ : receives++));
		EXPECT(before <= time && time < (__dpa_thread_time() + 1) * 1000);
		doca_dpa_dev_completion_ack(completion, 1);
	}
	return 0;
}
