/* The host's side of RDMA: the case that the first argument names, done wrongly if there is a second. */
#include <poll.h>
#include <string.h>

#include <doca_buf.h>
#include <doca_buf_inventory.h>
#include <doca_ctx.h>
#include <doca_mmap.h>
#include <doca_pe.h>
#include <doca_rdma.h>

#include "../../sdk/c/check.h"

#define DEPTH 4
#define TASKS 16

static const char *name;
static int is_wrong, ended;
static struct doca_pe *engine;
static struct doca_mmap *memory;
static struct doca_buf_inventory *inventory;
static struct doca_rdma *sides[2];
static struct doca_rdma_connection *ends[2];
static char bytes[8];

static int is(const char *wanted)
{
	return strcmp(name, wanted) == 0;
}

static void retire(struct doca_task *task, union doca_data buf)
{
	ended++;
	doca_task_free(task);
	OK(doca_buf_dec_refcount(buf.ptr, NULL));
}

static void sent(struct doca_rdma_task_send *task, union doca_data buf, union doca_data context)
{
	(void)context;
	retire(doca_rdma_task_send_as_task(task), buf);
}

static void received(struct doca_rdma_task_receive *task, union doca_data buf, union doca_data context)
{
	(void)context;
	CHECK(doca_rdma_task_receive_get_result_len(task) == 4);
	retire(doca_rdma_task_receive_as_task(task), buf);
}

static void changed(struct doca_rdma_connection *connection, union doca_data own, union doca_data context)
{
	(void)connection, (void)own, (void)context;
	ended++;
}

static struct doca_rdma_task_receive *receive(void)
{
	struct doca_rdma_task_receive *task;
	struct doca_buf *buf;

	OK(doca_buf_inventory_buf_get_by_addr(inventory, memory, bytes + 4, 4, &buf));
	OK(doca_rdma_task_receive_allocate_init(sides[1], buf, (union doca_data){.ptr = buf}, &task));
	OK(doca_task_submit(doca_rdma_task_receive_as_task(task)));
	return task;
}

/* Unless it is wrong, it makes room when the queue is full. */
static void send_one(void)
{
	struct doca_rdma_task_send *task;
	struct doca_buf *buf;
	doca_error_t status;

	OK(doca_buf_inventory_buf_get_by_data(inventory, memory, bytes, 4, &buf));
	OK(doca_rdma_task_send_allocate_init(sides[0], ends[0], buf, (union doca_data){.ptr = buf}, &task));
	while ((status = doca_task_submit(doca_rdma_task_send_as_task(task))) == DOCA_ERROR_AGAIN && !is_wrong)
		doca_pe_progress(engine);
	OK(status);
}

static void progress_until(int count)
{
	while (ended < count)
		doca_pe_progress(engine);
}

static void set_up(struct doca_dev *device)
{
	const void *descriptors[2];
	size_t sizes[2];
	enum doca_mtu_size mtu;

	OK(doca_pe_create(&engine));
	OK(doca_mmap_create(&memory));
	OK(doca_mmap_set_memrange(memory, bytes, sizeof(bytes)));
	OK(doca_mmap_add_dev(memory, device));
	OK(doca_mmap_start(memory));
	OK(doca_buf_inventory_create(2 * TASKS, &inventory));
	OK(doca_buf_inventory_start(inventory));
	for (int i = 0; i < 2; i++) {
		OK(doca_rdma_create(device, &sides[i]));
		OK(doca_rdma_set_send_queue_size(sides[i], DEPTH));
		OK(doca_rdma_set_mtu(sides[i], DOCA_MTU_SIZE_4K_BYTES));
		OK(doca_rdma_get_mtu(sides[i], &mtu));
		CHECK(mtu == DOCA_MTU_SIZE_4K_BYTES);
		OK(doca_rdma_set_connection_state_callbacks(sides[i], NULL, changed, changed, changed));
		OK(doca_rdma_task_send_set_conf(sides[i], sent, sent, TASKS));
		OK(doca_rdma_task_receive_set_conf(sides[i], received, received, TASKS));
		OK(doca_pe_connect_ctx(engine, doca_rdma_as_ctx(sides[i])));
		OK(doca_ctx_start(doca_rdma_as_ctx(sides[i])));
		OK(doca_rdma_export(sides[i], &descriptors[i], &sizes[i], &ends[i]));
	}
	for (int i = 0; i < 2; i++)
		OK(doca_rdma_connect(sides[i], descriptors[!i], sizes[!i], ends[i]));
}

static void play(void)
{
	struct pollfd notification = {.events = POLLIN};
	int messages = is("burst") ? TASKS : 1;

	if (is("established") && is_wrong)
		progress_until(1);
	if (is("refusal") && is_wrong) {
		CHECK(doca_rdma_set_mtu(sides[0], DOCA_MTU_SIZE_1K_BYTES) == DOCA_ERROR_BAD_STATE);
		CHECK(doca_rdma_start_listen_to_port(sides[0], 1) == DOCA_ERROR_BAD_STATE);
	}
	if (is("notification"))
		OK(doca_pe_request_notification(engine));
	for (int i = 0; i < messages; i++) {
		struct doca_rdma_task_receive *task = receive();

		send_one();
		if (is("early_result") && is_wrong)
			doca_rdma_task_receive_get_result_len(task);
	}
	if (is("notification")) {
		OK(doca_pe_get_notification_handle(engine, &notification.fd));
		CHECK(poll(&notification, 1, 0) == 1);
		if (!is_wrong)
			OK(doca_pe_clear_notification(engine, notification.fd));
	}
	if (is("one_progress_call") && is_wrong)
		CHECK(doca_pe_progress(engine) && ended == 2);
	progress_until(2 * messages);
}

int main(int argc, char **argv)
{
	struct doca_dev *device = open_device(0);

	name = argv[1], is_wrong = argc > 2;
	set_up(device);
	play();
	for (int i = 0; i < 2; i++) {
		OK(doca_ctx_stop(doca_rdma_as_ctx(sides[i])));
		OK(doca_rdma_destroy(sides[i]));
	}
	OK(doca_buf_inventory_destroy(inventory));
	OK(doca_mmap_destroy(memory));
	OK(doca_pe_destroy(engine));
	OK(doca_dev_close(device));
	return 0;
}
