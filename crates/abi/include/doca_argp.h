/* The one parser of a program's flags. */
#ifndef DPA_RS_DOCA_ARGP_H
#define DPA_RS_DOCA_ARGP_H

#include <stdbool.h>

#include <doca_error.h>
#include <doca_log.h>

DOCA_BEGIN_C

struct doca_argp_param;

enum doca_argp_type {
	DOCA_ARGP_TYPE_UNKNOWN = 0,
	DOCA_ARGP_TYPE_STRING = 1,
	DOCA_ARGP_TYPE_INT = 2,
	DOCA_ARGP_TYPE_BOOLEAN = 3,
	DOCA_ARGP_TYPE_JSON_OBJ = 4,
};

typedef doca_error_t (*doca_argp_param_cb_t)(void *value, void *config);
typedef doca_error_t (*doca_argp_validation_cb_t)(void *config);

/* Sets the parser up. The name may be null. Each callback gets the configuration. */
doca_error_t doca_argp_init(const char *name, void *config);

/* Makes a parameter. It needs a long name, a description, a type and a callback. */
doca_error_t doca_argp_param_create(struct doca_argp_param **param);

/* Frees a parameter that was never registered. */
doca_error_t doca_argp_param_destroy(struct doca_argp_param *param);

/* Sets its name after one dash, which may have several letters. */
void doca_argp_param_set_short_name(struct doca_argp_param *param, const char *name);

/* Sets its name after two dashes. */
void doca_argp_param_set_long_name(struct doca_argp_param *param, const char *name);

/* Sets how the help shows its value. */
void doca_argp_param_set_arguments(struct doca_argp_param *param, const char *text);

/* Sets what the help says of it. */
void doca_argp_param_set_description(struct doca_argp_param *param, const char *text);

/* Sets the function that gets its value: a string, or a pointer to an int or a bool. */
void doca_argp_param_set_callback(struct doca_argp_param *param, doca_argp_param_cb_t callback);

/* Sets the type of its value. */
void doca_argp_param_set_type(struct doca_argp_param *param, enum doca_argp_type kind);

/* Says that it must be given. */
void doca_argp_param_set_mandatory(struct doca_argp_param *param);

/* Says that it may be given more than once. */
void doca_argp_param_set_multiplicity(struct doca_argp_param *param);

/* Keeps it out of JSON files. */
void doca_argp_param_set_cli_only(struct doca_argp_param *param);

/* Keeps it out of the help. */
void doca_argp_param_set_hidden(struct doca_argp_param *param);

/* Adds it to the parser, which owns it from now on, even if this fails. */
doca_error_t doca_argp_register_param(struct doca_argp_param *param);

/* Sets the function that answers --version. */
doca_error_t doca_argp_register_version_callback(doca_argp_param_cb_t callback);

/* Sets a function that sees the configuration after all the flags. */
doca_error_t doca_argp_register_validation_callback(doca_argp_validation_cb_t callback);

/* Reads the command line and calls the callbacks. It exits after --help and --version. */
doca_error_t doca_argp_start(int argc, char **argv);

/* Prints the help. */
void doca_argp_usage(void);

/* The level that --log-level chose. */
doca_error_t doca_argp_get_log_level(int *level);

/* The level that --sdk-log-level chose. */
doca_error_t doca_argp_get_sdk_log_level(int *level);

/* Frees the parser and its parameters. */
doca_error_t doca_argp_destroy(void);

DOCA_END_C

#endif
