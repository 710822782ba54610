/* Calls entries with odd arguments, and wakes a thread twice, unless it is given an argument. */
#include <doca_sync_event.h>

#include "check.h"
#include "shapes.h"

doca_dpa_func_t show, count, poke;

int main(int argc, char **argv)
{
	struct doca_dev *device = open_device(0);
	struct doca_dpa *dpa = start_dpa(device);
	struct doca_dpa_notification_completion *notification;
	struct doca_dpa_thread *thread;
	struct doca_sync_event *event;
	uint64_t result, handle;

	(void)argv;
	OK(doca_dpa_rpc(dpa, show, &result, (struct floats){1.5f, -2}, (struct mixed){1e10, -3},
			(struct odd){7, 0x1122334455667788, {[19] = 9}}, BLUE, -8, 0.25f, (void *)0xbeef));
	CHECK(result == 42);
	CHECK(doca_dpa_rpc(dpa, count, &result, 0) == DOCA_ERROR_INVALID_VALUE);

	OK(doca_sync_event_create(&event));
	OK(doca_sync_event_add_publisher_location_dpa(event, dpa));
	OK(doca_sync_event_add_subscriber_location_cpu(event, device));
	OK(doca_sync_event_start(event));
	OK(doca_sync_event_get_dpa_handle(event, dpa, &handle));
	OK(doca_dpa_thread_create(dpa, &thread));
	OK(doca_dpa_thread_set_func_arg(thread, count, handle));
	OK(doca_dpa_thread_start(thread));
	OK(doca_dpa_notification_completion_create(dpa, thread, &notification));
	OK(doca_dpa_notification_completion_start(notification));
	OK(doca_dpa_notification_completion_get_dpa_handle(notification, &handle));
	OK(doca_dpa_thread_run(thread));
	for (uint64_t wakes = 0; wakes < 2; wakes++) {
		OK(doca_dpa_rpc(dpa, poke, &result, handle));
		if (argc == 1)
			OK(doca_sync_event_wait_gt(event, wakes, UINT64_MAX));
	}

	/* NVIDIA's samples stop nothing first, and begin with the event. */
	OK(doca_sync_event_destroy(event));
	OK(doca_dpa_notification_completion_destroy(notification));
	OK(doca_dpa_thread_destroy(thread));
	OK(doca_dpa_destroy(dpa));
	OK(doca_dev_close(device));
	return 0;
}
