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

__dpa_global__ void not_triggered(struct rig *rig)
{
	if (!WRONG)
		doca_dpa_dev_thread_notify(SIDE(1).notification);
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
	if (rig->is_pending) {
		SIGNAL(done);
		doca_dpa_dev_thread_finish();
	}
	rig->is_asleep = 1;
	doca_dpa_dev_thread_reschedule(); /* <- lost_wake_up */
}

__dpa_global__ void producer(struct rig *rig)
{
	doca_dpa_dev_thread_notify(SIDE(1).notification);
	rig->is_pending = 1;
	if (rig->is_asleep)
		doca_dpa_dev_thread_notify(SIDE(1).notification);
}
