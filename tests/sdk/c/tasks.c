/* RDMA tasks through the C ABI: lists, notification, receiver-not-ready, and stopping. */
#include <poll.h>
#include <string.h>

#include <doca_buf.h>
#include <doca_buf_inventory.h>
#include <doca_ctx.h>
#include <doca_mmap.h>
#include <doca_pe.h>
#include <doca_rdma.h>

#include "check.h"

static const union doca_data nothing;
static struct doca_pe *engine;
static struct doca_mmap *memory;
static struct doca_buf_inventory *inventory;
static char bytes[64] = "abcdefgh";
static int succeeded, failed;

static void sent(struct doca_rdma_task_send *task, union doca_data own, union doca_data context)
{
	(void)own, (void)context;
	++*(doca_task_get_status(doca_rdma_task_send_as_task(task)) == DOCA_SUCCESS ? &succeeded : &failed);
	doca_task_free(doca_rdma_task_send_as_task(task));
}

static void received(struct doca_rdma_task_receive *task, union doca_data own, union doca_data context)
{
	(void)own, (void)context;
	++*(doca_task_get_status(doca_rdma_task_receive_as_task(task)) == DOCA_SUCCESS ? &succeeded : &failed);
	doca_task_free(doca_rdma_task_receive_as_task(task));
}

/* Each state entered becomes a digit of the number that the context's data points at. */
static void changed(union doca_data states, struct doca_ctx *context, enum doca_ctx_states from, enum doca_ctx_states to)
{
	(void)context, (void)from;
	*(int *)states.ptr = *(int *)states.ptr * 10 + to;
}

static struct doca_rdma *start(struct doca_dev *device, int *states)
{
	struct doca_rdma *rdma;

	OK(doca_rdma_create(device, &rdma));
	OK(doca_rdma_set_max_send_buf_list_len(rdma, 2));
	OK(doca_rdma_task_receive_set_dst_buf_list_len(rdma, 2));
	OK(doca_rdma_set_rnr_retry_count(rdma, 0));
	OK(doca_rdma_task_send_set_conf(rdma, sent, sent, 1));
	OK(doca_rdma_task_receive_set_conf(rdma, received, received, 1));
	OK(doca_ctx_set_user_data(doca_rdma_as_ctx(rdma), (union doca_data){.ptr = states}));
	OK(doca_ctx_set_state_changed_cb(doca_rdma_as_ctx(rdma), changed));
	CHECK(doca_ctx_start(doca_rdma_as_ctx(rdma)) == DOCA_ERROR_NOT_CONNECTED);
	OK(doca_pe_connect_ctx(engine, doca_rdma_as_ctx(rdma)));
	OK(doca_ctx_start(doca_rdma_as_ctx(rdma)));
	return rdma;
}

static struct doca_buf *piece(size_t at, size_t len, size_t filled)
{
	struct doca_buf *buf;

	OK(doca_buf_inventory_buf_get_by_args(inventory, memory, bytes + at, len, bytes + at, filled, &buf));
	return buf;
}

static int has_rung(void)
{
	struct pollfd bell = {.events = POLLIN};

	OK(doca_pe_get_notification_handle(engine, &bell.fd));
	return poll(&bell, 1, 0);
}

/* With an argument, it changes a buffer that is being sent. */
int main(int argc, char **argv)
{
	struct doca_dev *device = open_device(0);
	struct doca_rdma_connection *ends[2];
	struct doca_rdma_task_receive *receive;
	struct doca_rdma_task_send *send, *extra;
	struct doca_buf *buf;
	const void *descriptors[2];
	size_t sizes[2], len;
	int states[2] = {0};

	OK(doca_pe_create(&engine));
	OK(doca_mmap_create(&memory));
	OK(doca_mmap_set_memrange(memory, bytes, sizeof(bytes)));
	OK(doca_mmap_add_dev(memory, device));
	OK(doca_mmap_start(memory));
	OK(doca_buf_inventory_create(4, &inventory));
	OK(doca_buf_inventory_start(inventory));
	struct doca_rdma *sides[2] = {start(device, &states[0]), start(device, &states[1])};
	for (int i = 0; i < 2; i++)
		OK(doca_rdma_export(sides[i], &descriptors[i], &sizes[i], &ends[i]));
	for (int i = 0; i < 2; i++)
		OK(doca_rdma_connect(sides[i], descriptors[!i], sizes[!i], ends[i]));

	CHECK(doca_buf_inventory_buf_get_by_addr(inventory, memory, bytes + 60, 5, &buf) == DOCA_ERROR_INVALID_VALUE);
	struct doca_buf *source = piece(0, 2, 2), *destination = piece(16, 4, 1);
	OK(doca_buf_chain_list(source, piece(5, 3, 3)));
	OK(doca_buf_chain_list(destination, piece(32, 8, 0)));
	CHECK(doca_buf_inventory_buf_get_by_addr(inventory, memory, bytes, 1, &buf) == DOCA_ERROR_NO_MEMORY);

	/* A list is gathered, and scattered after the data that the destination holds. */
	OK(doca_rdma_task_receive_allocate_init(sides[1], destination, nothing, &receive));
	OK(doca_task_submit(doca_rdma_task_receive_as_task(receive)));
	OK(doca_pe_request_notification(engine));
	CHECK(!has_rung());
	OK(doca_rdma_task_send_allocate_init(sides[0], ends[0], source, nothing, &send));
	CHECK(doca_rdma_task_send_allocate_init(sides[0], ends[0], source, nothing, &extra) == DOCA_ERROR_NO_MEMORY);
	OK(doca_task_submit(doca_rdma_task_send_as_task(send)));
	if (argc > 1)
		bytes[0] = argv[1][0];
	CHECK(has_rung() && succeeded == 0);
	OK(doca_pe_clear_notification(engine, 0));
	while (doca_pe_progress(engine))
		;
	CHECK(succeeded == 2);
	CHECK(memcmp(bytes + 16, "\0abf", 5) == 0 && memcmp(bytes + 32, "gh", 3) == 0);
	OK(doca_buf_get_data_len(destination, &len));
	CHECK(len == 4);
	CHECK(doca_task_submit(doca_rdma_task_send_as_task(send)) == DOCA_ERROR_BAD_STATE);

	/* With no retries, a send that finds no receive fails. */
	OK(doca_rdma_task_send_allocate_init(sides[0], ends[0], source, nothing, &send));
	OK(doca_task_submit(doca_rdma_task_send_as_task(send)));
	CHECK(doca_pe_progress(engine) && failed == 1);

	/* A context stops when its last task is freed. */
	OK(doca_rdma_task_receive_allocate_init(sides[0], destination, nothing, &receive));
	OK(doca_task_submit(doca_rdma_task_receive_as_task(receive)));
	CHECK(doca_ctx_stop(doca_rdma_as_ctx(sides[0])) == DOCA_ERROR_IN_PROGRESS);
	CHECK(doca_rdma_destroy(sides[0]) != DOCA_SUCCESS && doca_pe_destroy(engine) == DOCA_ERROR_IN_USE);
	while (doca_pe_progress(engine))
		;
	OK(doca_ctx_stop(doca_rdma_as_ctx(sides[1])));
	CHECK(failed == 2 && states[0] == 230 && states[1] == 20);

	CHECK(doca_buf_inventory_destroy(inventory) == DOCA_ERROR_IN_USE);
	OK(doca_buf_dec_refcount(source, NULL));
	OK(doca_buf_dec_refcount(destination, NULL));
	OK(doca_buf_inventory_destroy(inventory));
	OK(doca_rdma_destroy(sides[0]));
	OK(doca_rdma_destroy(sides[1]));
	OK(doca_pe_destroy(engine));
	OK(doca_mmap_destroy(memory));
	OK(doca_dev_close(device));
	return 0;
}
