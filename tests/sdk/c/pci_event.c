/*
 * A sync event over PCI, with its tasks. The arguments are `export` or `import`, the descriptor's file, and
 * optionally `stay`, with which the program ends by waiting for a value that never comes.
 */
#include <string.h>

#include <doca_ctx.h>
#include <doca_pe.h>
#include <doca_sync_event.h>
#include <dpa_emu.h>

#include "check.h"

static struct doca_pe *pe;
static struct doca_sync_event *event;
static const union doca_data no_data;
static int has_ended;

static void on_task(void)
{
	has_ended = 1;
}

/* Runs a task to its end, and returns its status. */
static doca_error_t run(struct doca_task *task)
{
	doca_error_t status;

	has_ended = 0;
	OK(doca_task_submit(task));
	while (!has_ended)
		doca_pe_progress(pe);
	status = doca_task_get_status(task);
	doca_task_free(task);
	return status;
}

static doca_error_t wait_until_equal(uint64_t value, uint64_t mask)
{
	struct doca_sync_event_task_wait_eq *task;

	OK(doca_sync_event_task_wait_eq_alloc_init(event, value, mask, no_data, &task));
	return run(doca_sync_event_task_wait_eq_as_doca_task(task));
}

static void start(void)
{
	void *callback = on_task;

	OK(doca_sync_event_task_get_set_conf(event, callback, callback, 1));
	OK(doca_sync_event_task_notify_set_set_conf(event, callback, callback, 1));
	OK(doca_sync_event_task_notify_add_set_conf(event, callback, callback, 1));
	OK(doca_sync_event_task_wait_eq_set_conf(event, callback, callback, 1));
	OK(doca_sync_event_task_wait_neq_set_conf(event, callback, callback, 1));
	OK(doca_pe_connect_ctx(pe, doca_sync_event_as_ctx(event)));
	OK(doca_ctx_start(doca_sync_event_as_ctx(event)));
}

static void as_exporter(struct doca_dev *device, const char *path)
{
	FILE *file = fopen(path, "w");
	const uint8_t *descriptor;
	size_t len;

	OK(doca_sync_event_create(&event));
	OK(doca_sync_event_add_publisher_location_remote_pci(event));
	OK(doca_sync_event_add_subscriber_location_cpu(event, device));
	start();
	OK(doca_sync_event_update_set(event, 5));
	OK(doca_sync_event_export_to_remote_pci(event, device, &descriptor, &len));
	CHECK(file && fwrite(descriptor, len, 1, file) == 1 && fclose(file) == 0);
	puts("exported");
	OK(doca_sync_event_wait_eq(event, 7, UINT64_MAX));
	OK(doca_sync_event_update_set(event, 0x1208));
	OK(wait_until_equal(9, UINT64_MAX));
}

static void as_importer(struct doca_dev *device, const char *path)
{
	struct doca_sync_event_task_notify_add *add;
	struct doca_sync_event_task_notify_set *set;
	struct doca_sync_event_task_wait_neq *wait;
	struct doca_sync_event_task_get *get;
	FILE *file = fopen(path, "r");
	uint8_t descriptor[1024];
	size_t len = file ? fread(descriptor, 1, sizeof descriptor, file) : 0;
	uint64_t value = 0;

	CHECK(doca_sync_event_create_from_export(device, descriptor, len - 1, &event) == DOCA_ERROR_INVALID_VALUE);
	if (doca_sync_event_create_from_export(device, descriptor, len, &event) != DOCA_SUCCESS) {
		puts(dpa_emu_last_error());
		OK(doca_pe_destroy(pe));
		OK(doca_dev_close(device));
		exit(2);
	}
	CHECK(doca_sync_event_add_subscriber_location_cpu(event, device) == DOCA_ERROR_NOT_PERMITTED);
	start();
	OK(doca_sync_event_task_notify_add_alloc_init(event, 2, &value, no_data, &add));
	CHECK(run(doca_sync_event_task_notify_add_as_doca_task(add)) == DOCA_SUCCESS && value == 5);
	OK(doca_sync_event_task_wait_neq_alloc_init(event, 7, UINT64_MAX, no_data, &wait));
	OK(run(doca_sync_event_task_wait_neq_as_doca_task(wait)));
	OK(wait_until_equal(0x1200, 0xff00));
	CHECK(wait_until_equal(0, 0xf0) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_sync_event_task_get_alloc_init(event, &value, no_data, &get));
	CHECK(run(doca_sync_event_task_get_as_doca_task(get)) == DOCA_SUCCESS && value == 0x1208);
	OK(doca_sync_event_task_notify_set_alloc_init(event, 9, no_data, &set));
	OK(run(doca_sync_event_task_notify_set_as_doca_task(set)));
}

int main(int argc, char **argv)
{
	struct doca_dev *device = open_device(0);

	setvbuf(stdout, NULL, _IOLBF, 0);
	OK(doca_pe_create(&pe));
	(strcmp(argv[1], "export") == 0 ? as_exporter : as_importer)(device, argv[2]);
	if (argc > 3) {
		puts("staying");
		CHECK(wait_until_equal(10, UINT64_MAX) != DOCA_SUCCESS);
		CHECK(doca_sync_event_wait_eq(event, 10, UINT64_MAX) != DOCA_SUCCESS);
		puts(dpa_emu_last_error());
		OK(doca_sync_event_wait_eq(event, 9, UINT64_MAX));
	}
	CHECK(doca_sync_event_destroy(event) == DOCA_ERROR_BAD_STATE);
	OK(doca_ctx_stop(doca_sync_event_as_ctx(event)));
	OK(doca_sync_event_destroy(event));
	OK(doca_pe_destroy(pe));
	OK(doca_dev_close(device));
	return 0;
}
