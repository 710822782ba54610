/* The states of Comch's objects, as a C program on the DPU sees them. */
#include <string.h>

#include <doca_comch.h>
#include <doca_comch_consumer.h>
#include <doca_comch_msgq.h>
#include <doca_comch_producer.h>
#include <doca_ctx.h>
#include <doca_pe.h>

#include "check.h"

static struct doca_pe *pe;
static int callbacks;

static void count(void)
{
	callbacks++;
}

static void a_server_needs_its_callbacks(struct doca_dev *device)
{
	struct doca_devinfo_rep **list;
	struct doca_comch_server *server;
	struct doca_dev_rep *rep;
	char address[DOCA_DEVINFO_REP_PCI_ADDR_SIZE];
	void *callback = count;
	uint32_t number;

	OK(doca_comch_cap_server_is_supported(doca_dev_as_devinfo(device)));
	CHECK(doca_comch_cap_client_is_supported(doca_dev_as_devinfo(device)) == DOCA_ERROR_NOT_SUPPORTED);
	OK(doca_devinfo_rep_create_list(device, DOCA_DEVINFO_REP_FILTER_NET, &list, &number));
	OK(doca_dev_rep_open(list[0], &rep));
	OK(doca_devinfo_rep_destroy_list(list));
	OK(doca_devinfo_rep_get_pci_addr_str(doca_dev_rep_as_devinfo(rep), address));
	CHECK(number == 1 && strcmp(address, "0000:b1:00.1") == 0);

	OK(doca_comch_server_create(device, rep, "name", &server));
	OK(doca_pe_connect_ctx(pe, doca_comch_server_as_ctx(server)));
	CHECK(doca_comch_client_set_max_msg_size((struct doca_comch_client *)server, 8) == DOCA_ERROR_INVALID_VALUE);
	CHECK(doca_comch_server_set_max_msg_size(server, 4081) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_comch_server_get_max_msg_size(server, &number));
	CHECK(number == 4080 && doca_comch_server_event_msg_recv_register(server, NULL) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_comch_server_task_send_set_conf(server, callback, callback, 1));
	OK(doca_comch_server_event_msg_recv_register(server, callback));
	CHECK(doca_ctx_start(doca_comch_server_as_ctx(server)) == DOCA_ERROR_BAD_STATE);
	OK(doca_comch_server_event_connection_status_changed_register(server, callback, callback));
	OK(doca_ctx_start(doca_comch_server_as_ctx(server)));
	CHECK(doca_comch_server_event_msg_recv_register(server, callback) == DOCA_ERROR_BAD_STATE);
	CHECK(doca_dev_rep_close(rep) == DOCA_ERROR_IN_USE);
	OK(doca_ctx_stop(doca_comch_server_as_ctx(server)));
	OK(doca_comch_server_destroy(server));
	OK(doca_dev_rep_close(rep));
}

static void a_queue_carries_immediate_data_for_credits(struct doca_dev *device, int frees_a_posted_receive)
{
	struct doca_comch_consumer_task_post_recv *receive;
	struct doca_comch_producer_task_send *send;
	struct doca_comch_consumer *consumer, *extra;
	struct doca_comch_producer *producer;
	struct doca_comch_msgq *queue;
	uint8_t message[33] = "message";
	void *callback = count;
	uint32_t id;

	OK(doca_comch_msgq_create(device, &queue));
	CHECK(doca_comch_msgq_consumer_create(queue, &consumer) == DOCA_ERROR_BAD_STATE);
	OK(doca_comch_msgq_start(queue));
	CHECK(doca_comch_msgq_start(queue) == DOCA_ERROR_BAD_STATE);
	CHECK(doca_comch_msgq_set_max_num_consumers(queue, 2) == DOCA_ERROR_BAD_STATE);
	OK(doca_comch_msgq_consumer_create(queue, &consumer));
	OK(doca_comch_msgq_producer_create(queue, &producer));
	CHECK(doca_comch_msgq_consumer_create(queue, &extra) == DOCA_ERROR_INVALID_VALUE);
	CHECK(doca_comch_msgq_stop(queue) == DOCA_ERROR_IN_USE);
	OK(doca_comch_consumer_get_id(consumer, &id));
	CHECK(id == 1 && doca_comch_consumer_set_imm_data_len(consumer, 33) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_comch_consumer_task_post_recv_set_conf(consumer, callback, callback, 1));
	OK(doca_comch_producer_task_send_set_conf(producer, callback, callback, 1));
	OK(doca_pe_connect_ctx(pe, doca_comch_consumer_as_ctx(consumer)));
	OK(doca_pe_connect_ctx(pe, doca_comch_producer_as_ctx(producer)));
	OK(doca_ctx_start(doca_comch_consumer_as_ctx(consumer)));
	OK(doca_ctx_start(doca_comch_producer_as_ctx(producer)));

	OK(doca_comch_producer_task_send_alloc_init(producer, NULL, message, sizeof message, id, &send));
	CHECK(doca_task_submit(doca_comch_producer_task_send_as_task(send)) == DOCA_ERROR_INVALID_VALUE);
	doca_comch_producer_task_send_set_imm_data(send, message, 8);
	memset(message, 0, sizeof message);
	CHECK(doca_task_submit(doca_comch_producer_task_send_as_task(send)) == DOCA_ERROR_AGAIN);
	OK(doca_comch_consumer_task_post_recv_alloc_init(consumer, NULL, &receive));
	OK(doca_task_submit(doca_comch_consumer_task_post_recv_as_task(receive)));
	OK(doca_task_submit(doca_comch_producer_task_send_as_task(send)));
	CHECK(callbacks == 0);
	while (doca_pe_progress(pe))
		;
	CHECK(callbacks == 2 && doca_comch_consumer_task_post_recv_get_imm_data_len(receive) == 8);
	CHECK(memcmp(doca_comch_consumer_task_post_recv_get_imm_data(receive), "message", 8) == 0);

	if (frees_a_posted_receive)
		OK(doca_task_submit(doca_comch_consumer_task_post_recv_as_task(receive)));
	doca_task_free(doca_comch_consumer_task_post_recv_as_task(receive));
	doca_task_free(doca_comch_producer_task_send_as_task(send));
	OK(doca_ctx_stop(doca_comch_consumer_as_ctx(consumer)));
	OK(doca_ctx_stop(doca_comch_producer_as_ctx(producer)));
	OK(doca_comch_consumer_destroy(consumer));
	OK(doca_comch_producer_destroy(producer));
	OK(doca_comch_msgq_stop(queue));
	CHECK(doca_comch_msgq_stop(queue) == DOCA_ERROR_BAD_STATE);
	OK(doca_comch_msgq_destroy(queue));
}

int main(int argc, char **argv)
{
	struct doca_dev *device = open_device(1);

	(void)argv;
	OK(doca_pe_create(&pe));
	a_server_needs_its_callbacks(device);
	a_queue_carries_immediate_data_for_credits(device, argc > 1);
	OK(doca_pe_destroy(pe));
	OK(doca_dev_close(device));
	return 0;
}
