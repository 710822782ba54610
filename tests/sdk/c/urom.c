/* Drives the echo plugin through doca_urom.h. */
#include <string.h>

#include <doca_buf.h>
#include <doca_ctx.h>
#include <doca_pe.h>
#include <doca_urom.h>

#include "check.h"

static struct doca_pe *pe;

static enum doca_ctx_states leave(struct doca_urom_worker *worker, enum doca_ctx_states from)
{
	enum doca_ctx_states state;

	do {
		doca_pe_progress(pe);
		OK(doca_ctx_get_state(doca_urom_worker_as_ctx(worker), &state));
	} while (state == from);
	return state;
}

static struct doca_urom_worker *start(struct doca_urom_service *service, uint64_t plugin, char *variable)
{
	struct doca_urom_worker *worker;

	OK(doca_urom_worker_create(&worker));
	OK(doca_pe_connect_ctx(pe, doca_urom_worker_as_ctx(worker)));
	CHECK(doca_ctx_start(doca_urom_worker_as_ctx(worker)) == DOCA_ERROR_BAD_STATE);
	CHECK(doca_urom_worker_set_max_inflight_tasks(worker, 3) == DOCA_ERROR_INVALID_VALUE);
	OK(doca_urom_worker_set_max_inflight_tasks(worker, 1));
	OK(doca_urom_worker_set_service(worker, service));
	OK(doca_urom_worker_set_id(worker, 3));
	OK(doca_urom_worker_set_plugins(worker, plugin));
	OK(doca_urom_worker_set_env(worker, &variable, 1));
	CHECK(doca_ctx_start(doca_urom_worker_as_ctx(worker)) == DOCA_ERROR_IN_PROGRESS);
	return worker;
}

static void answered(struct doca_urom_worker_cmd_task *task, union doca_data data, union doca_data context)
{
	(void)data, (void)context;
	*(int *)doca_urom_worker_cmd_task_get_user_data(task) = 1;
}

static void ask(struct doca_urom_worker *worker, uint64_t plugin, const char *word, doca_error_t status,
	const char *answer)
{
	struct doca_urom_worker_cmd_task *task, *second;
	struct doca_buf *buf;
	void *data;

	OK(doca_urom_worker_cmd_task_allocate_init(worker, plugin, &task));
	CHECK(doca_urom_worker_cmd_task_allocate_init(worker, plugin, &second) == DOCA_ERROR_NO_MEMORY);
	buf = doca_urom_worker_cmd_task_get_payload(task);
	OK(doca_buf_get_data(buf, &data));
	OK(doca_buf_set_data(buf, strcpy(data, word), strlen(word) + 1));
	CHECK(doca_task_submit(doca_urom_worker_cmd_task_as_task(task)) == DOCA_ERROR_INVALID_VALUE);
	doca_urom_worker_cmd_task_set_cb(task, answered);
	OK(doca_task_submit(doca_urom_worker_cmd_task_as_task(task)));
	CHECK(doca_urom_worker_cmd_task_release(task) == DOCA_ERROR_BAD_STATE);
	while (!doca_pe_progress(pe))
		;
	CHECK(*(int *)doca_urom_worker_cmd_task_get_user_data(task) == 1);
	CHECK(doca_task_get_status(doca_urom_worker_cmd_task_as_task(task)) == status);
	buf = doca_urom_worker_cmd_task_get_response(task);
	CHECK(answer ? doca_buf_get_data(buf, &data) == DOCA_SUCCESS && !strcmp(data, answer) : !buf);
	OK(doca_urom_worker_cmd_task_release(task));
}

static void found(struct doca_urom_service_get_workers_by_gid_task *task, union doca_data data, union doca_data context)
{
	(void)context;
	CHECK(doca_urom_service_get_workers_by_gid_task_get_workers_count(task) == 1);
	*(uint64_t *)data.ptr = doca_urom_service_get_workers_by_gid_task_get_worker_ids(task)[0];
	OK(doca_urom_service_get_workers_by_gid_task_release(task));
}

/* The allgather of two hosts, which are both this program. A request is where its result goes. */
static struct round {
	char *parts[2];
	size_t len;
} rounds[2];
static struct request {
	struct round *round;
	char *all;
} requests[2][2];
static int rounds_begun[2];

static doca_error_t begin_gather(void *own, void *all, size_t len, void *info, void **request)
{
	int host = (intptr_t)info, number = rounds_begun[host]++;

	rounds[number].parts[host] = memcpy(malloc(len), own, len);
	rounds[number].len = len;
	requests[host][number] = (struct request){&rounds[number], all};
	*request = &requests[host][number];
	return DOCA_SUCCESS;
}

static doca_error_t test_gather(void *pointer)
{
	struct request *request = pointer;
	struct round *round = request->round;

	if (!round->parts[0] || !round->parts[1])
		return DOCA_ERROR_IN_PROGRESS;
	for (int host = 0; host < 2; host++)
		memcpy(request->all + host * round->len, round->parts[host], round->len);
	return DOCA_SUCCESS;
}

static doca_error_t free_gather(void *request)
{
	return request ? DOCA_SUCCESS : DOCA_ERROR_INVALID_VALUE;
}

static void form_domain(struct doca_urom_worker *workers[2])
{
	struct doca_urom_domain *domains[2];
	enum doca_ctx_states state;

	for (intptr_t host = 0; host < 2; host++) {
		struct doca_urom_domain_oob_coll oob = {begin_gather, test_gather, free_gather, (void *)host, 2, host};

		OK(doca_urom_domain_create(&domains[host]));
		OK(doca_pe_connect_ctx(pe, doca_urom_domain_as_ctx(domains[host])));
		OK(doca_urom_domain_set_oob(domains[host], &oob));
		OK(doca_urom_domain_set_workers(domains[host], &(uint64_t){7 + host}, &workers[host], 1));
		OK(doca_urom_domain_set_buffers_count(domains[host], host));
		CHECK(doca_urom_domain_add_buffer(domains[host], (void *)0x1000, 0x1000, "handle", 7, "key", 4) ==
		      (host ? DOCA_SUCCESS : DOCA_ERROR_FULL));
		CHECK(doca_ctx_start(doca_urom_domain_as_ctx(domains[host])) == DOCA_ERROR_IN_PROGRESS);
	}
	for (int host = 0; host < 2; host++) {
		do {
			doca_pe_progress(pe);
			OK(doca_ctx_get_state(doca_urom_domain_as_ctx(domains[host]), &state));
		} while (state == DOCA_CTX_STATE_STARTING);
		CHECK(state == DOCA_CTX_STATE_RUNNING);
		OK(doca_ctx_stop(doca_urom_domain_as_ctx(domains[host])));
		OK(doca_urom_domain_destroy(domains[host]));
	}
}

/* Starts a worker with no ID, in group 5 and on the last CPU, and puts it in a domain with `first`. */
static void add_peer(struct doca_urom_service *service, uint64_t plugin, struct doca_urom_worker *first)
{
	struct doca_urom_service_get_workers_by_gid_task *search;
	struct doca_urom_worker *peer;
	uint64_t id, found_id = 0;
	doca_cpu_set_t cpus;

	OK(doca_urom_service_get_cpuset(service, &cpus));
	CHECK(doca_cpu_is_set(15, &cpus) && !doca_cpu_is_set(16, &cpus));
	DOCA_CPU_ZERO(&cpus);
	DOCA_CPU_SET(15, &cpus);
	OK(doca_urom_worker_create(&peer));
	OK(doca_pe_connect_ctx(pe, doca_urom_worker_as_ctx(peer)));
	OK(doca_urom_worker_set_service(peer, service));
	OK(doca_urom_worker_set_plugins(peer, plugin));
	OK(doca_urom_worker_set_cpuset(peer, cpus));
	OK(doca_urom_worker_set_gid(peer, 5));
	OK(doca_urom_worker_set_env(peer, (char *[]){"GREETING=peer with "}, 1));
	CHECK(doca_ctx_start(doca_urom_worker_as_ctx(peer)) == DOCA_ERROR_IN_PROGRESS);
	CHECK(leave(peer, DOCA_CTX_STATE_STARTING) == DOCA_CTX_STATE_RUNNING);
	OK(doca_urom_worker_get_id(peer, &id));

	OK(doca_urom_service_get_workers_by_gid_task_allocate_init(service, 5, found, &search));
	doca_task_set_user_data(doca_urom_service_get_workers_by_gid_task_as_task(search), (union doca_data){&found_id});
	OK(doca_task_submit(doca_urom_service_get_workers_by_gid_task_as_task(search)));
	while (!doca_pe_progress(pe))
		;
	CHECK(found_id == id && id != DOCA_UROM_WORKER_ID_ANY);

	ask(first, plugin, "peer", DOCA_SUCCESS, "hello unknown");
	form_domain((struct doca_urom_worker *[]){first, peer});
	ask(first, plugin, "peer", DOCA_SUCCESS, "hello peer with handle key 4");
	CHECK(doca_ctx_stop(doca_urom_worker_as_ctx(peer)) == DOCA_ERROR_IN_PROGRESS);
	CHECK(leave(peer, DOCA_CTX_STATE_STOPPING) == DOCA_CTX_STATE_IDLE);
	OK(doca_urom_worker_destroy(peer));
}

int main(void)
{
	struct doca_dev *device = open_device(0);
	const struct doca_urom_service_plugin_info *plugins;
	struct doca_urom_service *service;
	struct doca_urom_worker *first, *second;
	size_t count;

	OK(doca_pe_create(&pe));
	OK(doca_urom_service_create(&service));
	CHECK(doca_urom_service_get_plugins_list(service, &plugins, &count) == DOCA_ERROR_BAD_STATE);
	OK(doca_pe_connect_ctx(pe, doca_urom_service_as_ctx(service)));
	OK(doca_urom_service_set_dev(service, device));
	OK(doca_ctx_start(doca_urom_service_as_ctx(service)));
	OK(doca_urom_service_get_plugins_list(service, &plugins, &count));
	CHECK(count == 2 && !strcmp(plugins[0].plugin_name, "echo") && plugins[0].version == 42);
	CHECK(!strcmp(plugins[1].plugin_name, "worker_rdmo") && plugins[1].version == 1);

	first = start(service, plugins[0].id, "GREETING=hello ");
	CHECK(leave(first, DOCA_CTX_STATE_STARTING) == DOCA_CTX_STATE_RUNNING);
	ask(first, plugins[0].id, "no", DOCA_ERROR_NO_LOCK, "hello no");
	CHECK(doca_ctx_stop(doca_urom_service_as_ctx(service)) == DOCA_ERROR_IN_USE);
	add_peer(service, plugins[0].id, first);

	/* The same id joins the same process. */
	second = start(service, plugins[0].id, "GREETING=unheard ");
	CHECK(leave(second, DOCA_CTX_STATE_STARTING) == DOCA_CTX_STATE_RUNNING);
	CHECK(doca_ctx_stop(doca_urom_worker_as_ctx(first)) == DOCA_ERROR_IN_PROGRESS);
	CHECK(leave(first, DOCA_CTX_STATE_STOPPING) == DOCA_CTX_STATE_IDLE);
	ask(second, plugins[0].id, "world", DOCA_SUCCESS, "hello world");
	ask(second, plugins[0].id, "die", DOCA_ERROR_CONNECTION_RESET, NULL);
	CHECK(leave(second, DOCA_CTX_STATE_STOPPING) == DOCA_CTX_STATE_IDLE);

	/* Without its variable the plugin cannot open. */
	OK(doca_urom_worker_set_id(first, DOCA_UROM_WORKER_ID_ANY));
	OK(doca_urom_worker_set_env(first, (char *[]){"OTHER=1"}, 1));
	CHECK(doca_ctx_start(doca_urom_worker_as_ctx(first)) == DOCA_ERROR_IN_PROGRESS);
	CHECK(leave(first, DOCA_CTX_STATE_STARTING) == DOCA_CTX_STATE_IDLE);

	OK(doca_urom_worker_destroy(first));
	OK(doca_urom_worker_destroy(second));
	OK(doca_ctx_stop(doca_urom_service_as_ctx(service)));
	CHECK(doca_dev_close(device) == DOCA_ERROR_IN_USE);
	OK(doca_urom_service_destroy(service));
	OK(doca_pe_destroy(pe));
	OK(doca_dev_close(device));
	return 0;
}
