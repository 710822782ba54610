/* src/memory.rs declares and explains these entries. */
#include <dpaintrin.h>

#include "dpa_shared.h"
#include "included.h"

__forceinline volatile uint64_t *window_on(struct dpa_region memory)
{
	return (volatile uint64_t *)doca_dpa_dev_mmap_get_external_ptr(memory.mmap, memory.address);
}

__dpa_rpc__ uint64_t sum_argument(struct Kilobyte argument)
{
	uint64_t sum = 0;

	for (int index = 0; index < 128; index++)
		sum += argument.words[index];
	return sum;
}

__dpa_rpc__ uint64_t load_word(uint64_t address)
{
	return *(volatile uint64_t *)address;
}

__dpa_rpc__ uint64_t store_word(struct dpa_slice word, uint64_t value)
{
	*(volatile uint64_t *)word.address = value;
	return 0;
}

__dpa_rpc__ uint64_t lower_sp(uint32_t stores)
{
	uint64_t distance = 9000 / 16 * 16;

	if (stores)
		__asm__ volatile("sub sp, sp, %0\n sd zero, 0(sp)\n add sp, sp, %0" : : "r"(distance) : "memory");
	else
		__asm__ volatile("sub sp, sp, %0\n add sp, sp, %0" : : "r"(distance));
	return 0;
}

__dpa_rpc__ uint64_t increment_reserved(struct dpa_slice word)
{
	uint64_t failed = 1;

	for (int attempt = 0; attempt < 100 && failed; attempt++)
		__asm__ volatile("lr.d %0, (%1)\n addi %0, %0, 1\n sc.d %0, %0, (%1)"
				 : "=&r"(failed)
				 : "r"(word.address)
				 : "memory");
	return failed;
}

/* Gives up after a second. */
static uint64_t await_flag(uint64_t *flag)
{
	uint64_t start = __dpa_thread_time();

	while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE) && __dpa_thread_time() - start < 1000000)
		;
	return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}

__dpa_global__ void store_between_lr_and_sc(struct dpa_slice words, uint32_t stores)
{
	/* Each has a cache line of its own. */
	uint64_t *word = (uint64_t *)words.address, *reserved = word + 8, *stored = word + 16, *result = word + 24;
	uint64_t value, has_stored;

	if (doca_dpa_dev_thread_rank() == 0) {
		__asm__ volatile("lr.d %0, (%1)" : "=r"(value) : "r"(word) : "memory");
		__atomic_store_n(reserved, 1, __ATOMIC_RELEASE);
		has_stored = await_flag(stored);
		__asm__ volatile("sc.d %0, %0, (%1)" : "+&r"(value) : "r"(word) : "memory");
		*result = has_stored ? value : UINT64_MAX;
	} else {
		await_flag(reserved);
		if (stores)
			__atomic_store_n(word, 0, __ATOMIC_RELEASE);
		__atomic_store_n(stored, 1, __ATOMIC_RELEASE);
	}
	__dpa_thread_memory_writeback();
}

__dpa_rpc__ uint64_t load_from_host(struct dpa_region memory)
{
	volatile uint64_t *word = window_on(memory);

	__dpa_thread_window_read_inv();
	return *word;
}

__dpa_rpc__ uint64_t load_from_two_windows(struct dpa_region first, struct dpa_region second)
{
	volatile uint64_t *kept = window_on(first), *latest = window_on(second);

	__dpa_thread_window_read_inv();
	return *kept + *latest;
}

__dpa_rpc__ uint64_t invalidate_over_store(struct dpa_region memory)
{
	*window_on(memory) = 7;
	__dpa_thread_window_read_inv();
	__dpa_thread_window_writeback();
	return 0;
}

__dpa_global__ void sum_host_memory(struct dpa_region memory, struct dpa_slice sums)
{
	uint64_t rank = doca_dpa_dev_thread_rank(), share = memory.len / sums.len, sum = 0;
	volatile uint64_t *words = window_on(memory) + rank * share;

	__dpa_thread_window_read_inv();
	for (uint64_t index = 0; index < share; index++)
		sum += words[index];
	((uint64_t *)sums.address)[rank] = sum;
	__dpa_thread_memory_writeback();
}
