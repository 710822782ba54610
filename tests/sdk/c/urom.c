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
	OK(doca_urom_service_set_dev(service, device));
	OK(doca_ctx_start(doca_urom_service_as_ctx(service)));
	OK(doca_urom_service_get_plugins_list(service, &plugins, &count));
	CHECK(count == 2 && !strcmp(plugins[0].plugin_name, "echo") && plugins[0].version == 42);
	CHECK(!strcmp(plugins[1].plugin_name, "worker_rdmo") && plugins[1].version == 1);

	first = start(service, plugins[0].id, "GREETING=hello ");
	CHECK(leave(first, DOCA_CTX_STATE_STARTING) == DOCA_CTX_STATE_RUNNING);
	ask(first, plugins[0].id, "no", DOCA_ERROR_NO_LOCK, "hello no");
	CHECK(doca_ctx_stop(doca_urom_service_as_ctx(service)) == DOCA_ERROR_IN_USE);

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
