/*
 * Renaming before the headers are read makes the compiler hold each definition against DOCA's
 * prototype. Rust exports the real names, as jumps to these.
 */
#define doca_dpa_rpc dpa_emu_c_rpc
#define doca_dpa_kernel_launch_update_set dpa_emu_c_launch_set
#define doca_dpa_kernel_launch_update_add dpa_emu_c_launch_add
#define doca_log dpa_emu_c_log

#include <stdarg.h>
#include <stdio.h>

#include <doca_argp.h>
#include <doca_dpa.h>
#include <doca_log.h>

doca_error_t dpa_emu_rpc(struct doca_dpa *, doca_dpa_func_t *, uint64_t *, void *list);
doca_error_t dpa_emu_launch(struct doca_dpa *, struct doca_sync_event *, uint64_t, struct doca_sync_event *,
			    uint64_t, unsigned int, doca_dpa_func_t *, uint8_t adds, void *list);
doca_error_t dpa_emu_log(uint32_t, const char *, int, const char *, const char *text);

#define WITH_LIST(last, call) \
	va_list list; \
	va_start(list, last); \
	doca_error_t result = call; \
	va_end(list); \
	return result

doca_error_t doca_dpa_rpc(struct doca_dpa *dpa, doca_dpa_func_t *entry, uint64_t *value, ...)
{
	WITH_LIST(value, dpa_emu_rpc(dpa, entry, value, &list));
}

#define LAUNCH(name, adds) \
	doca_error_t name(struct doca_dpa *dpa, struct doca_sync_event *after, uint64_t threshold, \
			  struct doca_sync_event *then, uint64_t value, unsigned int threads, \
			  doca_dpa_func_t *entry, ...) \
	{ \
		WITH_LIST(entry, dpa_emu_launch(dpa, after, threshold, then, value, threads, entry, adds, &list)); \
	}

LAUNCH(doca_dpa_kernel_launch_update_set, 0)
LAUNCH(doca_dpa_kernel_launch_update_add, 1)

doca_error_t doca_log(uint32_t level, int source, const char *file, int line, const char *function,
		      const char *format, ...)
{
	char text[4096];

	(void)source;
	if (!format)
		return DOCA_ERROR_INVALID_VALUE;
	WITH_LIST(format, (vsnprintf(text, sizeof(text), format, list), dpa_emu_log(level, file, line, function, text)));
}

void dpa_emu_c_call_logger(doca_argp_logger_cb_t logger, const char *format, ...)
{
	va_list list;

	va_start(list, format);
	logger(DOCA_LOG_LEVEL_ERROR, format, list);
	va_end(list);
}
