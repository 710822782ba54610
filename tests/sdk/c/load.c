/* Runs one part of load_dev.c, which the first argument names. */
#include <sys/resource.h>

#include <doca_ctx.h>
#include <doca_mmap.h>
#include <doca_rdma.h>
#include <doca_sync_event.h>

#include "check.h"

extern doca_dpa_func_t take_turns, read_total, spin_in_vain, wait_or_release, do_nothing, unusual_c, check_elements;

static struct doca_dev *device;
static struct doca_dpa *dpa;

static struct doca_sync_event *new_event(bool is_for_host)
{
	struct doca_sync_event *event;

	OK(doca_sync_event_create(&event));
	OK(doca_sync_event_add_publisher_location_dpa(event, dpa));
	OK(is_for_host ? doca_sync_event_add_subscriber_location_cpu(event, device) :
			 doca_sync_event_add_subscriber_location_dpa(event, dpa));
	OK(doca_sync_event_start(event));
	return event;
}

static long peak_mib(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss >> 10;
}

static void read_elements(void)
{
	struct doca_dpa_completion *completion;
	struct doca_rdma_connection *connection;
	struct doca_rdma *rdma;
	struct doca_mmap *map;
	uint64_t address, rdma_handle, completion_handle, line;
	const void *descriptor;
	uint32_t map_handle;
	size_t size;

	OK(doca_dpa_mem_alloc(dpa, 24, &address));
	OK(doca_mmap_create(&map));
	OK(doca_mmap_set_dpa_memrange(map, dpa, address, 24));
	OK(doca_mmap_start(map));
	OK(doca_mmap_dev_get_dpa_handle(map, device, &map_handle));
	OK(doca_dpa_completion_create(dpa, 4, &completion));
	OK(doca_dpa_completion_start(completion));
	OK(doca_dpa_completion_get_dpa_handle(completion, &completion_handle));
	OK(doca_rdma_create(device, &rdma));
	OK(doca_ctx_set_datapath_on_dpa(doca_rdma_as_ctx(rdma), dpa));
	OK(doca_rdma_dpa_completion_attach(rdma, completion));
	OK(doca_ctx_start(doca_rdma_as_ctx(rdma)));
	OK(doca_rdma_export(rdma, &descriptor, &size, &connection));
	OK(doca_rdma_connect(rdma, descriptor, size, connection));
	OK(doca_rdma_get_dpa_handle(rdma, &rdma_handle));
	OK(doca_dpa_rpc(dpa, check_elements, &line, rdma_handle, completion_handle, map_handle, address));
	printf("failed at line %d\n", (int)line);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	dpa = start_dpa(device = open_device(0));
	struct doca_sync_event *done = new_event(true), *gate = new_event(false);
	uint64_t value, launches = 0;

	if (strcmp(argv[1], "lock") == 0) {
		OK(doca_dpa_kernel_launch_update_add(dpa, NULL, 0, done, 1, 16, take_turns, 200));
		OK(doca_sync_event_wait_gt(done, 0, UINT64_MAX));
		OK(doca_dpa_rpc(dpa, read_total, &value));
		CHECK(value == 16 * 200);
	} else if (strcmp(argv[1], "spin") == 0) {
		OK(doca_dpa_kernel_launch_update_add(dpa, NULL, 0, done, 1, 3, spin_in_vain));
		doca_sync_event_wait_gt(done, 0, UINT64_MAX);
	} else if (strcmp(argv[1], "backlog") == 0) {
		for (; launches < 1000; launches++)
			OK(doca_dpa_kernel_launch_update_add(dpa, gate, 1, done, 1, 128, do_nothing));
		OK(doca_dpa_kernel_launch_update_set(dpa, NULL, 0, gate, 1, 1, do_nothing));
		OK(doca_sync_event_wait_gt(done, launches - 1, UINT64_MAX));
	} else if (strcmp(argv[1], "later-launch") == 0) {
		OK(doca_sync_event_get_dpa_handle(gate, dpa, &value));
		for (; launches < 20; launches++)
			OK(doca_dpa_kernel_launch_update_add(dpa, NULL, 0, done, 1, 128, wait_or_release, value, launches == 19));
		OK(doca_sync_event_wait_gt(done, launches - 1, UINT64_MAX));
	} else if (strcmp(argv[1], "heap") == 0) {
		for (int round = 0; round < 200000; round++) {
			OK(doca_dpa_mem_alloc(dpa, 64, &value));
			OK(doca_dpa_mem_free(dpa, value));
		}
		CHECK(doca_dpa_memset(dpa, value - 100 * 1152, 0, 1) == DOCA_ERROR_INVALID_VALUE);
	} else if (strcmp(argv[1], "elements") == 0) {
		read_elements();
		return 0;
	} else {
		OK(doca_dpa_rpc(dpa, unusual_c, &value, 1));
		CHECK(value == 42);
	}
	CHECK(peak_mib() < 100);
	OK(doca_sync_event_destroy(done));
	OK(doca_sync_event_destroy(gate));
	OK(doca_dpa_destroy(dpa));
	OK(doca_dev_close(device));
	return 0;
}
