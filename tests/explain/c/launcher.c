/* Launches the kernel of `programs.h` that its first argument names, on zeroed memory. */
#include <string.h>

#include <doca_sync_event.h>

#include "../../sdk/c/check.h"

#define BYTES 1024

#define PROGRAM(entry, threads) doca_dpa_func_t entry;
#include "programs.h"
#undef PROGRAM

int main(int argc, char **argv)
{
	struct doca_dev *device = open_device(0);
	struct doca_dpa *dpa = start_dpa(device);
	struct doca_sync_event *done;
	uint64_t heap;

	CHECK(argc > 1);
	OK(doca_dpa_mem_alloc(dpa, BYTES, &heap));
	OK(doca_dpa_memset(dpa, heap, 0, BYTES));
	OK(doca_sync_event_create(&done));
	OK(doca_sync_event_add_publisher_location_dpa(done, dpa));
	OK(doca_sync_event_add_subscriber_location_cpu(done, device));
	OK(doca_sync_event_start(done));
#define PROGRAM(entry, threads) \
	if (strcmp(argv[1], #entry) == 0) \
		OK(doca_dpa_kernel_launch_update_set(dpa, NULL, 0, done, 1, threads, entry, heap));
#include "programs.h"
	OK(doca_sync_event_wait_gt(done, 0, UINT64_MAX));
	OK(doca_sync_event_destroy(done));
	OK(doca_dpa_mem_free(dpa, heap));
	OK(doca_dpa_destroy(dpa));
	OK(doca_dev_close(device));
	return 0;
}
