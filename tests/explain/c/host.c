/* Sets a rig up, plays the case that its argument names, and tears all down. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include <doca_ctx.h>
#include <doca_mmap.h>
#include <doca_rdma.h>
#include <doca_sync_event.h>

#include "../../sdk/c/check.h"
#include "rig.h"

/* Several times as long as the tests let a stall last. */
#define SLOW_MICROSECONDS 900000

doca_dpa_func_t overrun, load, write_constant, write_code, stack_overflow, stale_handle, wrong_handle,
	forbidden_call, no_device_set, watchdog, dead_context, send_queue_full, receive_queue_full,
	completion_overflow, too_many_acknowledged, short_receive, send_outside_mmap, one_message,
	forgetful_receiver, two_messages, signal_when_woken, not_flushed, no_receive, not_triggered, cycle,
	wait_for_host, compute, compute_between_polls, count_polls, consumer, producer, unwritten_branch,
	unwritten_counter, unwritten_argument, past_the_message, unwritten_message, no_write_back,
	late_write_back, no_invalidation, changed_in_flight, freed_with_work, source_not_written_back,
	result_not_written_back, source_reused_later, unsignaled_source_reused, message_overwritten,
	slot_not_freed, race_in_heap, race_on_static, race_on_queue, flag_without_release,
	barrier_without_acquire, ring_with_fences, count_for_host, read_count, wake, wake_both,
	notified_from_launch, notified_without_fence, pass_word_on, send_one, armed_before_draining,
	shared_event, later_launch, same_unit, unset_retry_count, load_reserved, invalidated_store,
	returned_without_write_back, never_run, not_acknowledged, poll_until_deadline, spin_together, long_rpc,
	slow_rpc, borrow_stack_pointer, flag_cleared_at_once, slow_write_back, overlapping_sources,
	wait_for_computation, timed_and_blocked;

static const char *name;
static struct doca_dev *device;
static struct doca_dpa *dpa;
static struct rig rig;
static uint64_t address;
static _Alignas(64) volatile uint64_t shared[8];
static struct doca_sync_event *done, *first, *second;
static struct doca_rdma *rdmas[2];
static struct doca_mmap *mmaps[3];
static struct doca_dpa_completion *completions[2];
static struct doca_dpa_thread *threads[2];
static struct doca_dpa_notification_completion *notifications[2];
static int has_failed;

static int is(const char *wanted)
{
	return strcmp(name, wanted) == 0;
}

static uint64_t allocate(size_t size, int is_zeroed)
{
	uint64_t at;

	OK(doca_dpa_mem_alloc(dpa, size, &at));
	if (is_zeroed)
		OK(doca_dpa_memset(dpa, at, 0, size));
	return at;
}

static struct doca_sync_event *make_event(uint64_t *handle)
{
	struct doca_sync_event *event;

	OK(doca_sync_event_create(&event));
	OK(doca_sync_event_add_publisher_location_dpa(event, dpa));
	if (handle == &rig.first && (is("cycle_with_host") || is("slow_host_thread") || is("timed_and_blocked")))
		OK(doca_sync_event_add_publisher_location_cpu(event, device));
	OK(doca_sync_event_add_subscriber_location_cpu(event, device));
	OK(doca_sync_event_start(event));
	OK(doca_sync_event_get_dpa_handle(event, dpa, handle));
	return event;
}

static void make_side(int n, struct doca_dpa_thread *woken)
{
	struct side *side = &rig.sides[n];

	OK(doca_dpa_completion_create(dpa, DEPTH, &completions[n]));
	if (woken)
		OK(doca_dpa_completion_set_thread(completions[n], woken));
	OK(doca_dpa_completion_start(completions[n]));
	OK(doca_dpa_completion_get_dpa_handle(completions[n], &side->completion));
	OK(doca_rdma_create(device, &rdmas[n]));
	OK(doca_ctx_set_datapath_on_dpa(doca_rdma_as_ctx(rdmas[n]), dpa));
	OK(doca_rdma_set_send_queue_size(rdmas[n], DEPTH));
	OK(doca_rdma_set_recv_queue_size(rdmas[n], DEPTH));
	if (!(WRONG && is("unset_retry_count")))
		OK(doca_rdma_set_rnr_retry_count(rdmas[n], 7));
	OK(doca_rdma_dpa_completion_attach(rdmas[n], completions[n]));
	OK(doca_ctx_start(doca_rdma_as_ctx(rdmas[n])));
	OK(doca_rdma_get_dpa_handle(rdmas[n], &side->rdma));
	side->buffer = allocate(BYTES, n == 0);
	OK(doca_mmap_create(&mmaps[n]));
	OK(doca_mmap_set_dpa_memrange(mmaps[n], dpa, side->buffer, BYTES));
	OK(doca_mmap_start(mmaps[n]));
	OK(doca_mmap_dev_get_dpa_handle(mmaps[n], device, &side->mmap));
}

static void make_thread(int n, doca_dpa_func_t *entry)
{
	struct doca_dpa_eu_affinity *affinity;

	OK(doca_dpa_thread_create(dpa, &threads[n]));
	OK(doca_dpa_thread_set_func_arg(threads[n], entry, address));
	OK(doca_dpa_eu_affinity_create(dpa, &affinity));
	OK(doca_dpa_eu_affinity_set(affinity, WRONG ? 0 : n));
	OK(doca_dpa_thread_set_affinity(threads[n], affinity));
	OK(doca_dpa_thread_start(threads[n]));
	OK(doca_dpa_eu_affinity_destroy(affinity));
	OK(doca_dpa_notification_completion_create(dpa, threads[n], &notifications[n]));
	OK(doca_dpa_notification_completion_start(notifications[n]));
	OK(doca_dpa_notification_completion_get_dpa_handle(notifications[n], &rig.sides[n].notification));
	if (!is("never_run"))
		OK(doca_dpa_thread_run(threads[n]));
}

static void set_up(doca_dpa_func_t *thread_entry)
{
	struct doca_rdma_connection *ends[2];
	const void *descriptors[2];
	size_t sizes[2];

	dpa = start_dpa(device = open_device(0));
	OK(doca_dpa_get_dpa_handle(dpa, &rig.dpa));
	address = allocate(sizeof(rig), 0);
	rig.words = allocate(20, 1);
	rig.fresh = allocate(BYTES, 0);
	done = make_event(&rig.done), first = make_event(&rig.first), second = make_event(&rig.second);
	if (thread_entry)
		make_thread(1, thread_entry);
	if (is("same_unit"))
		make_thread(0, thread_entry);
	make_side(0, NULL), make_side(1, threads[1]);
	for (int i = 0; i < 2; i++)
		OK(doca_rdma_export(rdmas[i], &descriptors[i], &sizes[i], &ends[i]));
	for (int i = 0; i < 2; i++)
		OK(doca_rdma_connect(rdmas[i], descriptors[!i], sizes[!i], ends[i]));
	rig.host_address = (uintptr_t)shared;
	OK(doca_mmap_create(&mmaps[2]));
	OK(doca_mmap_set_memrange(mmaps[2], (void *)shared, sizeof(shared)));
	OK(doca_mmap_add_dev(mmaps[2], device));
	OK(doca_mmap_start(mmaps[2]));
	OK(doca_mmap_dev_get_dpa_handle(mmaps[2], device, &rig.host_mmap));
}

static void tear_down(void)
{
	for (int i = 1; i >= 0 && threads[i]; i--)
		OK(doca_dpa_thread_stop(threads[i]));
	if (WRONG && is("freed_with_work"))
		OK(doca_dpa_mem_free(dpa, rig.sides[1].buffer));
	for (int i = 0; i < 2; i++) {
		OK(doca_dpa_completion_stop(completions[i]));
		OK(doca_ctx_stop(doca_rdma_as_ctx(rdmas[i])));
		OK(doca_rdma_destroy(rdmas[i]));
	}
	for (int i = 0; i < 2; i++)
		OK(doca_dpa_completion_destroy(completions[i]));
	for (int i = 0; i < 3 - (WRONG && is("leak")); i++)
		OK(doca_mmap_destroy(mmaps[i]));
	for (int i = 1; i >= 0 && threads[i]; i--) {
		OK(doca_dpa_notification_completion_destroy(notifications[i]));
		OK(doca_dpa_thread_destroy(threads[i]));
	}
	OK(doca_sync_event_destroy(done));
	OK(doca_sync_event_destroy(first));
	OK(doca_sync_event_destroy(second));
	OK(doca_dpa_destroy(dpa));
	if (!(WRONG && is("leak")))
		OK(doca_dev_close(device));
}

static void call(doca_dpa_func_t *entry)
{
	uint64_t result;

	OK(doca_dpa_h2d_memcpy(dpa, address, &rig, sizeof(rig)));
	has_failed |= doca_dpa_rpc(dpa, entry, &result, address) != DOCA_SUCCESS;
}

static void *signal_slowly(void *nothing)
{
	usleep(SLOW_MICROSECONDS);
	OK(doca_sync_event_update_set(first, 1));
	return nothing;
}

/* Launches a kernel, and waits for `done`, which its end sets if it is `last`. */
static void launch(doca_dpa_func_t *entry, int is_last, unsigned count)
{
	uint64_t value = 0;
	pthread_t helper;

	OK(doca_dpa_h2d_memcpy(dpa, address, &rig, sizeof(rig)));
	OK(doca_dpa_kernel_launch_update_set(dpa, NULL, 0, is_last ? done : NULL, 1, count, entry, address, 0));
	if (is("later_launch"))
		OK(doca_dpa_kernel_launch_update_set(dpa, NULL, 0, NULL, 0, 1, entry, address, 1));
	int has_helper = is("slow_host_thread") || is("timed_and_blocked") || (!WRONG && is("cycle_with_host"));
	if (has_helper)
		CHECK(pthread_create(&helper, NULL, signal_slowly, NULL) == 0);
	if (is("polled_dead_context") || is("not_flushed"))
		for (; !value && !has_failed; usleep(1000))
			has_failed = doca_sync_event_get(done, &value) != DOCA_SUCCESS;
	else
		has_failed = doca_sync_event_wait_gt(done, 0, UINT64_MAX) != DOCA_SUCCESS;
	if (has_helper)
		CHECK(pthread_join(helper, NULL) == 0);
}

/* Waits for `done`. The host of a counting thread reads the count meanwhile, in both ways. */
static void await_thread(void)
{
	uint64_t value = 0, count;

	while ((is("count_for_host") || is("slow_write_back")) && !value) {
		OK(doca_dpa_d2h_memcpy(dpa, &count, rig.words, 4));
		if (is("count_for_host"))
			OK(doca_dpa_rpc(dpa, read_count, &count, address));
		OK(doca_sync_event_get(done, &value));
	}
	has_failed |= doca_sync_event_wait_gt(done, 0, UINT64_MAX) != DOCA_SUCCESS;
}

/* What the host does to make a case go wrong. */
static void prepare(void)
{
	uint64_t handle;

	if (is("use_after_free"))
		rig.extra = allocate(4, 1);
	if (is("use_after_free") && WRONG)
		OK(doca_dpa_mem_free(dpa, rig.extra));
	if (is("null_pointer"))
		rig.extra = WRONG ? 0 : rig.words;
	if (is("host_pointer"))
		rig.extra = WRONG ? (uintptr_t)&handle : rig.words;
	if (is("misaligned"))
		rig.extra = rig.words + 2 * WRONG;
	if (is("stale_handle")) {
		OK(doca_sync_event_destroy(make_event(&handle)));
		rig.extra = WRONG ? handle : rig.first;
	}
	if (strstr(name, "compute") || is("poll_until_deadline") || is("spin_together") || is("slow_rpc"))
		rig.extra = SLOW_MICROSECONDS;
}

#define RPC(entry) {#entry, entry, NULL, 'r'}
#define KERNEL(entry) {#entry, entry, NULL, 'k'}
#define PAIR(entry) {#entry, entry, NULL, '2'}
#define THREAD(entry, waker) {#entry, waker, entry, 'w'}

/*
 * An entry is called (r), called before a wait for `done` (w), launched (k), or launched with `done` as its
 * completion event on one thread (l), two (2) or many (m).
 */
static const struct {
	const char *name;
	doca_dpa_func_t *entry, *thread;
	char how;
} cases[] = {
	RPC(overrun), RPC(write_constant), RPC(write_code), RPC(stack_overflow), RPC(stale_handle),
	RPC(wrong_handle), RPC(no_device_set), RPC(watchdog), RPC(send_queue_full), RPC(receive_queue_full),
	RPC(completion_overflow), RPC(too_many_acknowledged), RPC(short_receive), RPC(send_outside_mmap),
	RPC(unwritten_branch), RPC(unwritten_counter), RPC(unwritten_argument), RPC(past_the_message),
	RPC(unwritten_message), RPC(no_write_back), RPC(late_write_back), RPC(no_invalidation),
	RPC(changed_in_flight), RPC(freed_with_work),
	RPC(source_not_written_back), RPC(source_reused_later), RPC(unsignaled_source_reused),
	RPC(message_overwritten), RPC(slot_not_freed), RPC(unset_retry_count), RPC(load_reserved),
	RPC(invalidated_store), RPC(returned_without_write_back), RPC(long_rpc), RPC(slow_rpc),
	RPC(borrow_stack_pointer), RPC(overlapping_sources),
	KERNEL(no_receive), KERNEL(cycle), KERNEL(compute), KERNEL(compute_between_polls),
	KERNEL(not_acknowledged), KERNEL(poll_until_deadline), KERNEL(timed_and_blocked),
	PAIR(race_in_heap), PAIR(race_on_static), PAIR(race_on_queue), PAIR(flag_without_release),
	PAIR(barrier_without_acquire), PAIR(ring_with_fences), PAIR(shared_event), PAIR(flag_cleared_at_once),
	THREAD(result_not_written_back, wake), THREAD(count_for_host, wake), THREAD(slow_write_back, wake),
	THREAD(armed_before_draining, send_one), THREAD(same_unit, wake_both),
	{"notified_without_fence", notified_without_fence, pass_word_on, 'w'},
	{"notified_from_launch", notified_from_launch, signal_when_woken, 'k'},
	{"never_run", never_run, signal_when_woken, 'k'},
	{"later_launch", later_launch, NULL, 'l'},
	{"spin_together", spin_together, NULL, 'm'},
	{"wait_for_computation", wait_for_computation, NULL, 'm'},
	{"use_after_free", load, NULL, 'r'},
	{"null_pointer", load, NULL, 'r'},
	{"host_pointer", load, NULL, 'r'},
	{"misaligned", load, NULL, 'r'},
	{"lost_connection", one_message, NULL, 'r'},
	{"failed_send", one_message, NULL, 'r'},
	{"leak", one_message, NULL, 'r'},
	{"forbidden_call", forbidden_call, NULL, 'l'},
	{"dead_context", dead_context, NULL, 'l'},
	{"polled_dead_context", dead_context, NULL, 'l'},
	{"not_rearmed", two_messages, forgetful_receiver, 'k'},
	{"not_flushed", not_flushed, signal_when_woken, 'k'},
	{"not_triggered", not_triggered, signal_when_woken, 'w'},
	{"cycle_with_host", wait_for_host, NULL, 'k'},
	{"slow_host_thread", wait_for_host, NULL, 'k'},
	{"empty_polls", count_polls, NULL, 'k'},
	{"lost_wake_up", producer, consumer, 'w'},
};

int main(int argc, char **argv)
{
	struct doca_dev *other = NULL;
	struct doca_dpa *extension = NULL;
	size_t i = 0;
	uint32_t word;

	CHECK(argc == 2);
	for (name = argv[1]; !is(cases[i].name);)
		CHECK(++i < sizeof(cases) / sizeof(*cases));
	set_up(cases[i].thread);
	prepare();
	if (is("no_device_set"))
		OK(doca_dpa_device_extend(dpa, other = open_device(2), &extension));
	char how = cases[i].how;
	if (how == 'r' || how == 'w')
		call(cases[i].entry);
	else
		launch(cases[i].entry, how != 'k', how == 'm' ? 32 : how == '2' || is("cycle") ? 2 : 1);
	if (how == 'w')
		await_thread();
	if (is("result_not_written_back") || is("returned_without_write_back"))
		OK(doca_dpa_d2h_memcpy(dpa, &word, rig.words, sizeof(word)));
	if (is("no_invalidation"))
		shared[0]++, call(cases[i].entry);
	if (extension) {
		OK(doca_dpa_destroy(extension));
		OK(doca_dev_close(other));
	}
	tear_down();
	return has_failed ? 3 : 0;
}
