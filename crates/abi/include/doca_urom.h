/* UROM: a service starts worker processes, whose plugins take commands from the host. */
#ifndef DPA_RS_DOCA_UROM_H
#define DPA_RS_DOCA_UROM_H

#include <doca_types.h>
#include <doca_urom_plugin.h>

#if !defined(DPA_EMU_WITHOUT_UCX) && __has_include(<ucs/type/cpu_set.h>)
#include <ucs/type/cpu_set.h>
#else
typedef struct {
	unsigned long ucs_bits[16];
} ucs_cpu_set_t;
#endif
typedef ucs_cpu_set_t doca_cpu_set_t;

#define DOCA_CPU_ZERO(set) __builtin_memset((set), 0, sizeof(doca_cpu_set_t))
#define DOCA_CPU_SET(cpu, set) ((set)->ucs_bits[(cpu) / 64] |= 1ul << (cpu) % 64)
#define doca_cpu_is_set(cpu, set) ((int)((set)->ucs_bits[(cpu) / 64] >> (cpu) % 64 & 1))

DOCA_BEGIN_C

#define DOCA_UROM_WORKER_ID_ANY UINT64_MAX

struct doca_buf;
struct doca_ctx;
struct doca_dev;
struct doca_task;
struct doca_urom_domain;
struct doca_urom_service;
struct doca_urom_service_get_workers_by_gid_task;
struct doca_urom_worker;
struct doca_urom_worker_cmd_task;

/* A service. It needs no progress engine, and is running when doca_ctx_start returns. */
doca_error_t doca_urom_service_create(struct doca_urom_service **service);
doca_error_t doca_urom_service_destroy(struct doca_urom_service *service);
doca_error_t doca_urom_service_set_dev(struct doca_urom_service *service, struct doca_dev *dev);
/* `count` must be a power of two. */
doca_error_t doca_urom_service_set_max_workers(struct doca_urom_service *service, uint32_t count);
struct doca_ctx *doca_urom_service_as_ctx(struct doca_urom_service *service);
/* Returns the CPUs of a running service: the 16 of a BlueField-3, spread over those of the machine. */
doca_error_t doca_urom_service_get_cpuset(struct doca_urom_service *service, doca_cpu_set_t *cpus);
/* Says how long a message may be. The software device has room for 4096 bytes, and refuses more. */
doca_error_t doca_urom_service_set_max_comm_msg_size(struct doca_urom_service *service, size_t size);
/* The list is valid until the service stops. */
doca_error_t doca_urom_service_get_plugins_list(struct doca_urom_service *service,
	const struct doca_urom_service_plugin_info **plugins, size_t *count);

/*
 * A worker. Starting and stopping it return DOCA_ERROR_IN_PROGRESS, and complete in doca_pe_progress. If the
 * worker cannot start, or its process exits, its tasks fail and it becomes idle.
 */
doca_error_t doca_urom_worker_create(struct doca_urom_worker **worker);
doca_error_t doca_urom_worker_destroy(struct doca_urom_worker *worker);
doca_error_t doca_urom_worker_set_service(
	struct doca_urom_worker *worker, struct doca_urom_service *service);
/* If the service already runs a worker with this ID, the context joins that worker. */
doca_error_t doca_urom_worker_set_id(struct doca_urom_worker *worker, uint64_t id);
/* Returns the worker's ID. For DOCA_UROM_WORKER_ID_ANY, one is made up when the worker starts. */
doca_error_t doca_urom_worker_get_id(struct doca_urom_worker *worker, uint64_t *id);
/* Returns the worker's group. */
doca_error_t doca_urom_worker_get_gid(struct doca_urom_worker *worker, uint32_t *group);
/* Puts a new worker in a group, by which its service can be searched. The default is 0. */
doca_error_t doca_urom_worker_set_gid(struct doca_urom_worker *worker, uint32_t group);
/* `count` must be a power of two. */
doca_error_t doca_urom_worker_set_max_inflight_tasks(struct doca_urom_worker *worker, uint32_t count);
/* `plugins` is the bitwise OR of the IDs of the plugins to load. */
doca_error_t doca_urom_worker_set_plugins(struct doca_urom_worker *worker, uint64_t plugins);
/* Each variable has the form NAME=value. */
doca_error_t doca_urom_worker_set_env(
	struct doca_urom_worker *worker, char *const variables[], size_t count);
doca_error_t doca_urom_worker_set_cpuset(struct doca_urom_worker *worker, doca_cpu_set_t cpus);
struct doca_ctx *doca_urom_worker_as_ctx(struct doca_urom_worker *worker);

/* A command: fill the payload, set its length and the callback, and submit it. */
typedef void (*doca_urom_worker_cmd_task_completion_cb_t)(
	struct doca_urom_worker_cmd_task *task, union doca_data task_data, union doca_data ctx_data);

doca_error_t doca_urom_worker_cmd_task_allocate_init(
	struct doca_urom_worker *worker, uint64_t plugin, struct doca_urom_worker_cmd_task **task);
/* Such a command needs its plugin set before it is submitted. */
doca_error_t doca_urom_worker_cmd_task_allocate(
	struct doca_urom_worker *worker, struct doca_urom_worker_cmd_task **task);
void doca_urom_worker_cmd_task_set_plugin(struct doca_urom_worker_cmd_task *task, uint64_t plugin);
doca_error_t doca_urom_worker_cmd_task_release(struct doca_urom_worker_cmd_task *task);
/* The callback runs whether the command succeeds or fails. */
void doca_urom_worker_cmd_task_set_cb(
	struct doca_urom_worker_cmd_task *task, doca_urom_worker_cmd_task_completion_cb_t callback);
struct doca_task *doca_urom_worker_cmd_task_as_task(struct doca_urom_worker_cmd_task *task);
struct doca_buf *doca_urom_worker_cmd_task_get_payload(struct doca_urom_worker_cmd_task *task);
/* Returns null if the plugin has not answered. */
struct doca_buf *doca_urom_worker_cmd_task_get_response(struct doca_urom_worker_cmd_task *task);
/* Returns 32 bytes for the caller's own use. */
void *doca_urom_worker_cmd_task_get_user_data(struct doca_urom_worker_cmd_task *task);

/* A search for the running workers of a group. The service needs a progress engine for it. */
typedef void (*doca_urom_service_get_workers_by_gid_task_completion_cb_t)(
	struct doca_urom_service_get_workers_by_gid_task *task, union doca_data task_data,
	union doca_data ctx_data);

/* Makes a search, which needs its group and its callback set. */
doca_error_t doca_urom_service_get_workers_by_gid_task_allocate(
	struct doca_urom_service *service, struct doca_urom_service_get_workers_by_gid_task **task);

/* Makes a search that is ready to be submitted. */
doca_error_t doca_urom_service_get_workers_by_gid_task_allocate_init(
	struct doca_urom_service *service, uint32_t group,
	doca_urom_service_get_workers_by_gid_task_completion_cb_t callback,
	struct doca_urom_service_get_workers_by_gid_task **task);

/* Frees a search that is not in flight. */
doca_error_t doca_urom_service_get_workers_by_gid_task_release(
	struct doca_urom_service_get_workers_by_gid_task *task);

/* Sets the group to search for. */
void doca_urom_service_get_workers_by_gid_task_set_gid(
	struct doca_urom_service_get_workers_by_gid_task *task, uint32_t group);

/* Sets the callback, which runs whether the search succeeds or fails. */
void doca_urom_service_get_workers_by_gid_task_set_cb(
	struct doca_urom_service_get_workers_by_gid_task *task,
	doca_urom_service_get_workers_by_gid_task_completion_cb_t callback);

/* Casts the search, for the calls of doca_pe.h. */
struct doca_task *doca_urom_service_get_workers_by_gid_task_as_task(
	struct doca_urom_service_get_workers_by_gid_task *task);

/* Counts the workers that were found. */
size_t doca_urom_service_get_workers_by_gid_task_get_workers_count(
	struct doca_urom_service_get_workers_by_gid_task *task);

/* Returns their IDs, which are valid until the search is submitted again or freed. */
const uint64_t *doca_urom_service_get_workers_by_gid_task_get_worker_ids(
	struct doca_urom_service_get_workers_by_gid_task *task);

/*
 * A domain lets the workers of several hosts look up each other's addresses and buffers. Starting it returns
 * DOCA_ERROR_IN_PROGRESS, and doca_pe_progress then exchanges them by the program's allgather. `req_test`
 * returns DOCA_ERROR_IN_PROGRESS until that has ended. The workers keep what they have learnt after a stop.
 */
typedef doca_error_t (*doca_urom_domain_allgather_cb_t)(
	void *sent, void *received, size_t len, void *coll_info, void **request);
typedef doca_error_t (*doca_urom_domain_req_test_cb_t)(void *request);
typedef doca_error_t (*doca_urom_domain_req_free_cb_t)(void *request);

struct doca_urom_domain_oob_coll {
	doca_urom_domain_allgather_cb_t allgather;
	doca_urom_domain_req_test_cb_t req_test;
	doca_urom_domain_req_free_cb_t req_free;
	void *coll_info;
	uint32_t n_oob_indexes;
	uint32_t oob_index;
};

doca_error_t doca_urom_domain_create(struct doca_urom_domain **domain);
doca_error_t doca_urom_domain_destroy(struct doca_urom_domain *domain);
doca_error_t doca_urom_domain_set_oob(
	struct doca_urom_domain *domain, struct doca_urom_domain_oob_coll *oob);
doca_error_t doca_urom_domain_set_workers(
	struct doca_urom_domain *domain, uint64_t *ids, struct doca_urom_worker **workers, size_t count);
doca_error_t doca_urom_domain_set_buffers_count(struct doca_urom_domain *domain, size_t count);
doca_error_t doca_urom_domain_add_buffer(struct doca_urom_domain *domain, void *buffer, size_t len,
	void *memh, size_t memh_len, void *mkey, size_t mkey_len);
struct doca_ctx *doca_urom_domain_as_ctx(struct doca_urom_domain *domain);

DOCA_END_C

#endif
