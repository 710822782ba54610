/* src/timing.rs declares and explains these entries. */
#include <dpaintrin.h>

#include "dpa_shared.h"

_Static_assert(REPEATS == 64, "the assembler is given that number");

#define REPEAT(instructions) \
	while (rounds--) \
	__asm__ volatile(".rept 64\n" instructions "\n.endr" \
			 : [a] "+r"(a), [b] "+r"(b), [p] "+r"(p) \
			 : [one] "r"(UINT64_C(1)) \
			 : "t0", "memory")

static uint64_t run_block(uint32_t block, uint32_t rounds, uint64_t *p)
{
	uint64_t a = UINT64_C(0xfedcba9876543211), b = 12345, start = __dpa_thread_cycles();

	switch (block) {
	case BLOCK_EMPTY:
		REPEAT("");
		break;
	case BLOCK_INDEPENDENT:
		REPEAT("addi t0, %[one], 1");
		break;
	case BLOCK_TAKEN:
		REPEAT("beq zero, zero, 1f\n nop\n 1:");
		break;
	case BLOCK_CHAIN:
		REPEAT("add %[a], %[a], %[one]");
		break;
	case BLOCK_TWO_CHAINS:
		REPEAT("add %[a], %[a], %[one]\n add %[b], %[b], %[one]");
		break;
	case BLOCK_LOAD:
		REPEAT("ld t0, 0(%[p])");
		break;
	case BLOCK_LOAD_CHAIN:
		REPEAT("ld %[p], 0(%[p])");
		break;
	case BLOCK_MULTIPLY:
		REPEAT("mul t0, %[a], %[b]");
		break;
	case BLOCK_MULTIPLY_CHAIN:
		REPEAT("mul %[a], %[a], %[b]");
		break;
	case BLOCK_DIVIDE:
		REPEAT("divu t0, %[a], %[b]");
		break;
	case BLOCK_ATOMIC:
		REPEAT("amoadd.d t0, zero, (%[p])");
		break;
	}
	return __dpa_thread_cycles() - start;
}

__dpa_rpc__ uint64_t time_block(uint32_t block, uint32_t rounds, struct dpa_slice word)
{
	*(uint64_t *)word.address = word.address;
	return run_block(block, rounds, (uint64_t *)word.address);
}

__dpa_global__ void time_block_together(uint32_t rounds, struct dpa_slice out)
{
	uint64_t *own = (uint64_t *)out.address + doca_dpa_dev_thread_rank();

	*own = run_block(BLOCK_INDEPENDENT, rounds, own);
	__dpa_thread_memory_writeback();
}

static uint64_t chase(uint64_t address, uint64_t steps)
{
	while (steps--)
		address = *(volatile uint64_t *)address;
	return address;
}

__dpa_rpc__ uint64_t time_chase(uint64_t address, uint64_t warm_up, uint64_t steps)
{
	uint64_t start;

	address = chase(address, warm_up);
	start = __dpa_thread_cycles();
	chase(address, steps);
	return __dpa_thread_cycles() - start;
}

__dpa_rpc__ uint64_t time_stores(struct dpa_slice memory)
{
	volatile uint64_t *words = (volatile uint64_t *)memory.address;
	uint64_t start = 0;

	for (int pass = 0; pass < 2; pass++) {
		start = __dpa_thread_cycles();
		for (uint64_t index = 0; index < memory.len; index += 8)
			words[index] = index;
	}
	return __dpa_thread_cycles() - start;
}

__dpa_rpc__ uint64_t time_step(uint32_t step, uint32_t rounds, struct dpa_region first, struct dpa_region second)
{
	volatile uint64_t *one = (uint64_t *)doca_dpa_dev_mmap_get_external_ptr(first.mmap, first.address), *other = one;
	uint64_t start;

	if (step == STEP_SWITCH)
		other = (uint64_t *)doca_dpa_dev_mmap_get_external_ptr(second.mmap, second.address);
	start = __dpa_thread_cycles();
	while (rounds--) {
		/* Every step goes through the same choice, whose cost the host subtracts. */
		__asm__ volatile("" : "+r"(step));
		if (step == STEP_FENCES) {
			__dpa_thread_memory_fence(__DPA_RW, __DPA_RW);
			__dpa_thread_memory_writeback();
		} else if (step == STEP_FETCH) {
			__dpa_thread_window_read_inv();
			(void)*one;
		} else if (step == STEP_WRITE_BACK) {
			*one = rounds;
			__dpa_thread_window_writeback();
		} else if (step == STEP_SWITCH) {
			(void)*one;
			(void)*other;
		} else if (step == STEP_LOG) {
			DOCA_DPA_DEV_LOG_ERR("The probe times this message.\n");
		}
	}
	return __dpa_thread_cycles() - start;
}

__dpa_rpc__ uint64_t time_calls(struct Port port, uint32_t call, uint32_t rounds)
{
	doca_dpa_dev_completion_element_t element;
	uint64_t start;

	doca_dpa_dev_device_set(port.context);
	start = __dpa_thread_cycles();
	while (rounds--) {
		__asm__ volatile("" : "+r"(call));
		if (call == CALL_POST)
			doca_dpa_dev_rdma_post_send(port.rdma, port.connection, port.buffer.mmap, port.buffer.address, 8,
						    DOCA_DPA_DEV_SUBMIT_FLAG_FLUSH);
		else if (call == CALL_POLL)
			doca_dpa_dev_get_completion(port.completion, &element);
	}
	return __dpa_thread_cycles() - start;
}
