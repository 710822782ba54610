/* The program's log, and the library's. */
#ifndef DPA_RS_DOCA_LOG_H
#define DPA_RS_DOCA_LOG_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <doca_error.h>

DOCA_BEGIN_C

struct doca_log_backend;

enum doca_log_level {
	DOCA_LOG_LEVEL_DISABLE = 10,
	DOCA_LOG_LEVEL_CRIT = 20,
	DOCA_LOG_LEVEL_ERROR = 30,
	DOCA_LOG_LEVEL_WARNING = 40,
	DOCA_LOG_LEVEL_INFO = 50,
	DOCA_LOG_LEVEL_DEBUG = 60,
	DOCA_LOG_LEVEL_TRACE = 70,
};

/* Receives a buffer that holds one message. It must not log. */
typedef void (*log_flush_callback)(char *buffer);

/* Logs one of the program's messages. The DOCA_LOG macros call this. */
doca_error_t doca_log(
	uint32_t level, int source, const char *file, int line, const char *function, const char *format,
	...) DOCA_PRINTF(6, 7);

/* Registers a named source of messages. DOCA_LOG_REGISTER calls this. */
doca_error_t doca_log_register_source(const char *name, int *source);

/* Unregisters a source that will log no more. */
doca_error_t doca_log_unregister_source(int source);

/* Sends the program's warnings and errors to standard error, and the rest to standard output. */
doca_error_t doca_log_backend_create_standard(void);

/* Sends the program's messages to a stream, which must stay open. */
doca_error_t doca_log_backend_create_with_file(FILE *file, struct doca_log_backend **backend);

/* Sends the program's messages to a file descriptor. */
doca_error_t doca_log_backend_create_with_fd(int fd, struct doca_log_backend **backend);

/* Sends the library's messages, which give the cause of each failed call, to a stream. */
doca_error_t doca_log_backend_create_with_file_sdk(FILE *file, struct doca_log_backend **backend);

/* Sends the library's messages to a file descriptor. */
doca_error_t doca_log_backend_create_with_fd_sdk(int fd, struct doca_log_backend **backend);

/* Writes each of the program's messages to the start of a buffer, cut to fit, and calls `flush`. */
doca_error_t doca_log_backend_create_with_buf(
	char *buffer, size_t size, log_flush_callback flush, struct doca_log_backend **backend);

/* Does the same with the library's messages. */
doca_error_t doca_log_backend_create_with_buf_sdk(
	char *buffer, size_t size, log_flush_callback flush, struct doca_log_backend **backend);

/* Sends the program's messages to syslog under `name`, which may be null. */
doca_error_t doca_log_backend_create_with_syslog(const char *name, struct doca_log_backend **backend);

/* Sends the library's messages to syslog. */
doca_error_t doca_log_backend_create_with_syslog_sdk(const char *name, struct doca_log_backend **backend);

/* Sets the least severe level that a backend for the library's messages prints. */
doca_error_t doca_log_backend_set_sdk_level(struct doca_log_backend *backend, uint32_t level);

/* Sets the least severe level that a backend for the program's messages prints. */
doca_error_t doca_log_backend_set_level_lower_limit(struct doca_log_backend *backend, uint32_t level);

/* Sets the most severe level that a backend for the program's messages prints. */
doca_error_t doca_log_backend_set_level_upper_limit(struct doca_log_backend *backend, uint32_t level);

/* Keeps doca_log_level_set_global_lower_limit from changing this backend. */
doca_error_t doca_log_backend_set_level_lower_limit_strict(struct doca_log_backend *backend);

/* Keeps doca_log_level_set_global_upper_limit from changing this backend. */
doca_error_t doca_log_backend_set_level_upper_limit_strict(struct doca_log_backend *backend);

/* Sets the lower limit of the program's backends, present and future. */
doca_error_t doca_log_level_set_global_lower_limit(uint32_t level);

/* Returns the global lower limit: the least severe level of the program's that is printed. */
uint32_t doca_log_level_get_global_lower_limit(void);

/* Sets the upper limit of the program's backends, present and future. */
doca_error_t doca_log_level_set_global_upper_limit(uint32_t level);

/* Returns the global upper limit: the most severe level of the program's that is printed. */
uint32_t doca_log_level_get_global_upper_limit(void);

/* Sets the level of the library's backends, present and future. */
doca_error_t doca_log_level_set_global_sdk_limit(uint32_t level);

/* Returns the global level of the library's backends. */
uint32_t doca_log_level_get_global_sdk_limit(void);

/* Put this once in each source file that logs. It runs before the file's other constructors. */
#define DOCA_LOG_REGISTER(name) \
	static int log_source; \
	__attribute__((__constructor__(101))) static void doca_log_register_this_file(void) \
	{ \
		doca_log_register_source(#name, &log_source); \
	}

#define DOCA_LOG(level, ...) doca_log(level, log_source, __FILE__, __LINE__, __func__, __VA_ARGS__)
#define DOCA_LOG_CRIT(...) DOCA_LOG(DOCA_LOG_LEVEL_CRIT, __VA_ARGS__)
#define DOCA_LOG_ERR(...) DOCA_LOG(DOCA_LOG_LEVEL_ERROR, __VA_ARGS__)
#define DOCA_LOG_WARN(...) DOCA_LOG(DOCA_LOG_LEVEL_WARNING, __VA_ARGS__)
#define DOCA_LOG_INFO(...) DOCA_LOG(DOCA_LOG_LEVEL_INFO, __VA_ARGS__)
#define DOCA_LOG_DBG(...) DOCA_LOG(DOCA_LOG_LEVEL_DEBUG, __VA_ARGS__)

#ifdef DOCA_LOGGING_ALLOW_TRACE
#define DOCA_LOG_TRC(...) DOCA_LOG(DOCA_LOG_LEVEL_TRACE, __VA_ARGS__)
#else
#define DOCA_LOG_TRC(...) ((void)0)
#endif

DOCA_END_C

#endif
