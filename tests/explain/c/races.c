/* Kernels that race, and idioms that only seem to. Each launch has two threads. */
#include "kernels.h"

#define WORD(n) (((volatile uint32_t *)rig->words)[n])
#define IS_FIRST (doca_dpa_dev_thread_rank() == 0)

static void lock(volatile uint32_t *word)
{
	while (!WRONG && __atomic_exchange_n(word, 1, __ATOMIC_ACQUIRE))
		;
}

static void unlock(volatile uint32_t *word)
{
	if (!WRONG)
		__atomic_store_n(word, 0, __ATOMIC_RELEASE);
}

__dpa_global__ void race_in_heap(struct rig *rig)
{
	lock(&WORD(0));
	WORD(1) += 1; /* <- race_in_heap */
	unlock(&WORD(0));
}

volatile uint32_t owner;

__dpa_global__ void race_on_static(struct rig *rig)
{
	lock(&WORD(0));
	owner = doca_dpa_dev_thread_rank() + 1; /* <- race_on_static */
	unlock(&WORD(0));
}

__dpa_global__ void race_on_queue(struct rig *rig)
{
	lock(&WORD(0));
	RECEIVE(1, 8); /* <- race_on_queue */
	unlock(&WORD(0));
}

__dpa_global__ void flag_without_release(struct rig *rig)
{
	if (IS_FIRST) {
		WORD(1) = 7; /* <- flag_without_release */
		if (!WRONG)
			FENCE();
		WORD(0) = 1;
	} else {
		while (!WORD(0))
			;
		FENCE();
		WORD(2) = WORD(1); /* <- flag_without_release */
	}
}

__dpa_global__ void barrier_without_acquire(struct rig *rig)
{
	unsigned rank = doca_dpa_dev_thread_rank();

	WORD(1 + rank) = 7; /* <- barrier_without_acquire */
	__atomic_fetch_add(&WORD(0), 1, __ATOMIC_RELEASE);
	while (__atomic_load_n(&WORD(0), WRONG ? __ATOMIC_RELAXED : __ATOMIC_ACQUIRE) < 2)
		;
	WORD(3 + rank) = WORD(2 - rank); /* <- barrier_without_acquire */
}

/* A ring of two slots with one producer and one consumer, as DPA programs usually write it. */
__dpa_global__ void ring_with_fences(struct rig *rig)
{
	volatile uint32_t *head = &WORD(0), *tail = &WORD(1), *slots = &WORD(2);

	for (uint32_t i = 0; i < 8; i++) {
		if (IS_FIRST) {
			while (*head - *tail == 2)
				;
			slots[i % 2] = i;
			__dpa_thread_memory_fence(__DPA_W, __DPA_W);
			*head += 1;
		} else {
			while (*head == *tail)
				;
			__dpa_thread_memory_fence(__DPA_R, __DPA_R);
			WORD(4) += slots[i % 2];
			FENCE();
			*tail += 1;
		}
	}
}

/* The host copies the first word, and has an RPC read it, while this counts. */
__dpa_global__ void count_for_host(uint64_t argument)
{
	struct rig *rig = (struct rig *)argument;

	for (int i = 0; i < 20000; i++) {
		WORD(0) += 1;
		__dpa_thread_memory_writeback();
	}
	SIGNAL(done);
	doca_dpa_dev_thread_finish();
}

__dpa_rpc__ uint64_t read_count(struct rig *rig)
{
	return WORD(0);
}

/* The second thread clears the flag as soon as it has seen it. */
__dpa_global__ void flag_cleared_at_once(struct rig *rig)
{
	if (IS_FIRST) {
		WORD(1) = 7;
		FENCE();
		WORD(0) = 1;
	} else {
		while (!WORD(0))
			;
		WORD(0) = 0;
		FENCE();
		WORD(2) = WORD(1);
	}
}

/* The host copies the word many times between its store and its write-back. */
__dpa_global__ void slow_write_back(uint64_t argument)
{
	struct rig *rig = (struct rig *)argument;

	WORD(0) = 1;
	for (volatile int i = 0; i < 200000; i++)
		;
	__dpa_thread_memory_writeback();
	SIGNAL(done);
	doca_dpa_dev_thread_finish();
}
