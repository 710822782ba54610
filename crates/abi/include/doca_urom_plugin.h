/*
 * What a UROM worker expects of a plugin: a shared library that exports
 *
 *	doca_error_t urom_plugin_get_iface(struct urom_plugin_iface *iface);
 *	doca_error_t urom_plugin_get_version(uint64_t *version);
 */
#ifndef DPA_RS_DOCA_UROM_PLUGIN_H
#define DPA_RS_DOCA_UROM_PLUGIN_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_version.h>

/* The list is UCX's. A plugin that does not use UCX can do without its headers. */
#if !defined(DPA_EMU_WITHOUT_UCX) && __has_include(<ucs/datastruct/list.h>)
#include <ucs/datastruct/list.h>
#else
typedef struct ucs_list_link {
	struct ucs_list_link *prev;
	struct ucs_list_link *next;
} ucs_list_link_t;
#endif

DOCA_BEGIN_C

#define DOCA_UROM_PLUGIN_NAME_MAX_LEN 48

/*
 * Only on the software device. By putting this in a notification's `reserved`, a plugin declares that it has
 * a thread of its own. Its `progress` is then called only while a command is unanswered. The plugin also
 * receives an empty command with a context of 0 when a channel closes, and must answer that too.
 */
#define DPA_EMU_UROM_SELF_DRIVEN 0x66657331u

struct doca_urom_service_plugin_info {
	uint64_t id; /* Also its bit in a mask of plugins. */
	uint64_t version;
	char plugin_name[DOCA_UROM_PLUGIN_NAME_MAX_LEN];
};

struct urom_worker_cmd {
	uint64_t type; /* The plugin's id. */
	uint64_t urom_context;
	uint64_t len;
	uint8_t plugin_cmd[];
};

/* The worker allocates this descriptor, and the plugin frees it with free(). */
struct urom_worker_cmd_desc {
	ucs_list_link_t entry;
	uint64_t dest_id; /* The channel to the host. */
	struct urom_worker_cmd worker_cmd;
};

/* A plugin copies `type` and `urom_context` from the command that it answers. */
struct urom_worker_notify {
	uint64_t type;
	uint64_t urom_context;
	uint64_t len;
	doca_error_t status;
	uint32_t reserved;
	uint8_t plugin_notif[];
};

/* The plugin allocates this descriptor with malloc(), and the worker frees it. */
struct urom_worker_notif_desc {
	ucs_list_link_t entry;
	uint64_t dest_id;
	struct urom_worker_notify worker_notif;
};

struct urom_worker_ctx;

struct urom_plugin_iface {
	size_t __doca_api_version;
	doca_error_t (*open)(struct urom_worker_ctx *ctx);
	void (*close)(struct urom_worker_ctx *ctx);
	/*
	 * Copies the plugin's address. If `*len` is too small, it only stores the length needed, and fails.
	 */
	doca_error_t (*addr)(struct urom_worker_ctx *ctx, void *address, size_t *len);
	/* Takes the commands off the list. */
	doca_error_t (*worker_cmd)(struct urom_worker_ctx *ctx, ucs_list_link_t *commands);
	/* Adds notifications to the list, or returns DOCA_ERROR_EMPTY. */
	doca_error_t (*progress)(struct urom_worker_ctx *ctx, ucs_list_link_t *notifications);
	/* Writes a notification, its envelope included, as it is to be sent: 4096 bytes at most. */
	doca_error_t (*notif_pack)(struct urom_worker_notify *notification, size_t *len, void *packed);
};

/*
 * Look-ups by a worker's ID in its domain: the address of its plugin of the same name, the number of the
 * buffer that holds `va`, and that buffer's packed handle and key. They fail with DOCA_ERROR_NOT_FOUND.
 */
struct urom_domain_lookups_iface {
	doca_error_t (*addr_lookup)(struct urom_worker_ctx *ctx, uint64_t worker, void **address);
	doca_error_t (*seg_lookup)(struct urom_worker_ctx *ctx, uint64_t worker, uint64_t va, int *seg);
	doca_error_t (*memh_lookup)(
		struct urom_worker_ctx *ctx, uint64_t worker, int seg, size_t *len, void **memh);
	doca_error_t (*mkey_lookup)(
		struct urom_worker_ctx *ctx, uint64_t worker, int seg, size_t *len, void **mkey);
};

struct urom_worker_ctx {
	struct urom_plugin_iface iface;
	struct urom_domain_lookups_iface domain_iface;
	void *plugin_ctx; /* The plugin's own. */
};

static inline doca_error_t doca_urom_worker_domain_addr_lookup(
	struct urom_worker_ctx *ctx, uint64_t worker, void **address)
{
	return ctx->domain_iface.addr_lookup(ctx, worker, address);
}

static inline doca_error_t doca_urom_worker_domain_seg_lookup(
	struct urom_worker_ctx *ctx, uint64_t worker, uint64_t va, int *seg)
{
	return ctx->domain_iface.seg_lookup(ctx, worker, va, seg);
}

static inline doca_error_t doca_urom_worker_domain_memh_lookup(
	struct urom_worker_ctx *ctx, uint64_t worker, int seg, size_t *len, void **packed)
{
	return ctx->domain_iface.memh_lookup(ctx, worker, seg, len, packed);
}

static inline doca_error_t doca_urom_worker_domain_mkey_lookup(
	struct urom_worker_ctx *ctx, uint64_t worker, int seg, size_t *len, void **packed)
{
	return ctx->domain_iface.mkey_lookup(ctx, worker, seg, len, packed);
}

DOCA_END_C

#endif
