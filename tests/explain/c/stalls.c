/* Kernels that leave the host waiting, and some that only seem to. */
#include "kernels.h"

/* The thread of side 1 is done when it has had two messages. */
__dpa_global__ void forgetful_receiver(uint64_t argument)
{
	struct rig *rig = (struct rig *)argument;

	take(&SIDE(1));
	if (++SIDE(1).wakes == 2)
		SIGNAL(done);
	else
		SIGNAL(first);
	if (!WRONG)
		doca_dpa_dev_completion_request_notification(SIDE(1).completion);
	doca_dpa_dev_thread_reschedule(); /* <- not_rearmed */
}

__dpa_global__ void two_messages(struct rig *rig)
{
	for (int i = 0; i < 2; i++) {
		RECEIVE(1, 8);
		SEND(0, 8, FLUSH | QUIET);
		AWAIT(first);
	}
}

__dpa_global__ void signal_when_woken(uint64_t argument)
{
	struct rig *rig = (struct rig *)argument;

	SIGNAL(done);
	doca_dpa_dev_thread_finish();
}

__dpa_global__ void not_flushed(struct rig *rig)
{
	RECEIVE(1, 8);
	SEND(0, 8, WRONG ? QUIET : QUIET | FLUSH); /* <- not_flushed */
}

__dpa_global__ void no_receive(struct rig *rig)
{
	if (!WRONG)
		RECEIVE(1, 8);
	SEND(0, 8, FLUSH); /* <- no_receive */
	take(&SIDE(0));
	SIGNAL(done);
}

__dpa_rpc__ uint64_t not_triggered(struct rig *rig)
{
	if (!WRONG)
		doca_dpa_dev_thread_notify(SIDE(1).notification);
	return 0;
}

/* The host never runs the thread of side 1. The twin polls that thread's queue itself. */
__dpa_global__ void never_run(struct rig *rig)
{
	RECEIVE(1, 8); /* <- never_run */
	SEND(0, 8, FLUSH | QUIET);
	if (!WRONG) {
		take(&SIDE(1));
		SIGNAL(done);
	}
}

/* It takes the one message, and then waits for the same again. */
__dpa_global__ void not_acknowledged(struct rig *rig)
{
	doca_dpa_dev_completion_element_t element;

	RECEIVE(1, 8);
	SEND(0, 8, FLUSH | QUIET);
	while (WRONG && !doca_dpa_dev_get_completion(SIDE(1).completion, &element)) /* <- not_acknowledged */
		;
	take(&SIDE(1));
	SIGNAL(done);
}

__dpa_global__ void cycle(struct rig *rig)
{
	if (doca_dpa_dev_thread_rank() == 0) {
		if (!WRONG)
			SIGNAL(second);
		AWAIT(first); /* <- cycle */
		SIGNAL(second);
		SIGNAL(done);
	} else {
		AWAIT(second); /* <- cycle */
		SIGNAL(first);
	}
}

/* Its twin is signalled by a host thread that takes its time. */
__dpa_global__ void wait_for_host(struct rig *rig)
{
	AWAIT(first); /* <- cycle_with_host */
	SIGNAL(done);
}

/* Each of these two is busy for as many microseconds as the host says. */
__dpa_global__ void compute(struct rig *rig)
{
	for (uint64_t end = __dpa_thread_time() + rig->extra; __dpa_thread_time() < end;)
		;
	SIGNAL(done);
}

__dpa_global__ void compute_between_polls(struct rig *rig)
{
	uint64_t end = __dpa_thread_time() + rig->extra, stop = 0, hash = 1;

	for (uint64_t i = 0; !stop && __dpa_thread_time() < end; i++) {
		hash = hash * 31 + i;
		doca_dpa_dev_sync_event_get(rig->first, &stop);
	}
	SIDE(0).wakes = hash;
	SIGNAL(done);
}

__dpa_global__ void poll_until_deadline(struct rig *rig)
{
	for (uint64_t end = __dpa_thread_time() + rig->extra; __dpa_thread_time() < end;)
		pause_a_moment(rig);
	SIGNAL(done);
}

/* Each of many threads spins for that long, or for a tenth of it. */
__dpa_global__ void spin_together(struct rig *rig)
{
	uint64_t end = __dpa_thread_time() + rig->extra / (WRONG ? 1 : 10);

	while (!rig->is_pending && __dpa_thread_time() < end) /* <- spin_together */
		;
}

/* A card takes some milliseconds for the first thread, while the others wait for it. */
__dpa_global__ void wait_for_computation(struct rig *rig)
{
	if (doca_dpa_dev_thread_rank() == 0) {
		for (volatile int i = 0; i < 100000; i++)
			;
		FENCE();
		rig->is_pending = 1;
	}
	while (!rig->is_pending)
		;
}

/* It reads the clock often, before and after it has been blocked for a long time. */
__dpa_global__ void timed_and_blocked(struct rig *rig)
{
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 200000; i++)
			__dpa_thread_time();
		AWAIT(first);
	}
	SIGNAL(done);
}

/* A card takes some milliseconds for it. */
__dpa_rpc__ uint64_t long_rpc(struct rig *rig)
{
	for (int i = 0; i < 4000000; i++)
		rig->is_pending += i;
	return 0;
}

__dpa_rpc__ uint64_t slow_rpc(struct rig *rig)
{
	DOCA_DPA_DEV_LOG_ERR("waiting\n");
	for (uint64_t end = __dpa_thread_time() + rig->extra; __dpa_thread_time() < end;)
		;
	return 0;
}

/* Assembly may use the stack pointer as one more register, if it touches no memory meanwhile. */
__dpa_rpc__ uint64_t borrow_stack_pointer(struct rig *rig)
{
	uint64_t value = 20;

	__asm__ volatile("mv t0, sp; mv sp, %0; addi sp, sp, 1; add %0, sp, sp; mv sp, t0" : "+r"(value) : : "t0");
	return value == 42 ? 0 : *(volatile uint64_t *)rig->extra;
}

/* Counting its polls is no progress. */
__dpa_global__ void count_polls(struct rig *rig)
{
	uint64_t value = !WRONG, polls = 0;

	for (; !value; polls++)
		doca_dpa_dev_sync_event_get(rig->first, &value); /* <- empty_polls */
	SIDE(0).wakes = polls;
	SIGNAL(done);
}

/* The classic: it looks for work and then says that it sleeps, where it should do so the other way round. */
__dpa_global__ void consumer(uint64_t argument)
{
	struct rig *rig = (struct rig *)argument;

	if (!WRONG)
		rig->is_asleep = 1;
	FENCE();
	if (rig->is_pending) {
		SIGNAL(done);
		doca_dpa_dev_thread_finish();
	}
	rig->is_asleep = 1;
	doca_dpa_dev_thread_reschedule(); /* <- lost_wake_up */
}

__dpa_rpc__ uint64_t producer(struct rig *rig)
{
	doca_dpa_dev_thread_notify(SIDE(1).notification);
	rig->is_pending = 1;
	FENCE();
	if (rig->is_asleep)
		doca_dpa_dev_thread_notify(SIDE(1).notification);
	return 0;
}
