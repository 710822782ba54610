/*
 * A UROM plugin. It answers with $GREETING and the command, refuses "no", and dies of "die".
 * To "peer" it answers with what its domain knows of worker 8.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <doca_urom_plugin.h>
#include <ucs/datastruct/list.h>

static ucs_list_link_t answers;

static doca_error_t start(struct urom_worker_ctx *ctx)
{
	(void)ctx;
	ucs_list_head_init(&answers);
	return getenv("GREETING") ? DOCA_SUCCESS : DOCA_ERROR_INITIALIZATION;
}

static doca_error_t own_address(struct urom_worker_ctx *ctx, void *address, size_t *len)
{
	size_t room = *len;

	(void)ctx;
	*len = strlen(getenv("GREETING")) + 1;
	if (room < *len)
		return DOCA_ERROR_INVALID_VALUE;
	memcpy(address, getenv("GREETING"), *len);
	return DOCA_SUCCESS;
}

static const char *describe_peer(struct urom_worker_ctx *ctx)
{
	static char text[64];
	void *address, *handle, *key;
	size_t len;
	int seg;

	if (doca_urom_worker_domain_addr_lookup(ctx, 8, &address) ||
	    doca_urom_worker_domain_seg_lookup(ctx, 8, 0x2000, &seg) != DOCA_ERROR_NOT_FOUND ||
	    doca_urom_worker_domain_seg_lookup(ctx, 8, 0x1fff, &seg) ||
	    doca_urom_worker_domain_memh_lookup(ctx, 8, seg, &len, &handle) ||
	    doca_urom_worker_domain_mkey_lookup(ctx, 8, seg, &len, &key))
		return "unknown";
	snprintf(text, sizeof(text), "%s%s %s %zu", (char *)address, (char *)handle, (char *)key, len);
	return text;
}

static doca_error_t take(struct urom_worker_ctx *ctx, ucs_list_link_t *list)
{
	struct urom_worker_cmd_desc *in = ucs_list_extract_head(list, struct urom_worker_cmd_desc, entry);
	struct urom_worker_notif_desc *out = calloc(1, 256);
	const char *word = (const char *)in->worker_cmd.plugin_cmd;

	if (strcmp(word, "die") == 0)
		_Exit(1);
	if (strcmp(word, "peer") == 0)
		word = describe_peer(ctx);
	out->dest_id = in->dest_id;
	out->worker_notif.urom_context = in->worker_cmd.urom_context;
	out->worker_notif.status = strcmp(word, "no") == 0 ? DOCA_ERROR_NO_LOCK : DOCA_SUCCESS;
	out->worker_notif.len = strlen(strcat(strcpy((char *)(out + 1), getenv("GREETING")), word)) + 1;
	ucs_list_add_tail(&answers, &out->entry);
	free(in);
	return DOCA_SUCCESS;
}

static doca_error_t give(struct urom_worker_ctx *ctx, ucs_list_link_t *list)
{
	(void)ctx;
	if (ucs_list_is_empty(&answers))
		return DOCA_ERROR_EMPTY;
	ucs_list_splice_tail(list, &answers);
	ucs_list_head_init(&answers);
	return DOCA_SUCCESS;
}

static doca_error_t pack(struct urom_worker_notify *answer, size_t *len, void *packed)
{
	*len = sizeof(*answer) + answer->len;
	memcpy(packed, answer, *len);
	return DOCA_SUCCESS;
}

doca_error_t urom_plugin_get_iface(struct urom_plugin_iface *iface)
{
	*iface = (struct urom_plugin_iface){.open = start, .worker_cmd = take, .progress = give, .notif_pack = pack};
	iface->addr = own_address;
	DOCA_STRUCT_CTOR(*iface);
	return DOCA_SUCCESS;
}

doca_error_t urom_plugin_get_version(uint64_t *version)
{
	*version = 42;
	return DOCA_SUCCESS;
}
