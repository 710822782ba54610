/* The command-line parser. A program has one. */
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

/* Sets the parser up. `name` may be null. `config` is passed to every callback. */
doca_error_t doca_argp_init(const char *name, void *config);

/* Creates a parameter. Give it a long name, a description, a type and a callback before registering it. */
doca_error_t doca_argp_param_create(struct doca_argp_param **param);

/* Frees a parameter that was never registered. */
doca_error_t doca_argp_param_destroy(struct doca_argp_param *param);

/* Sets the name that follows one dash, which may have several letters. */
void doca_argp_param_set_short_name(struct doca_argp_param *param, const char *name);

/* Sets the name that follows two dashes. */
void doca_argp_param_set_long_name(struct doca_argp_param *param, const char *name);

/* Sets the placeholder that the help shows for the parameter's value. */
void doca_argp_param_set_arguments(struct doca_argp_param *param, const char *text);

/* Sets the parameter's line in the help. */
void doca_argp_param_set_description(struct doca_argp_param *param, const char *text);

/* Sets the function that receives the parameter's value: a string, or a pointer to an int or a bool. */
void doca_argp_param_set_callback(struct doca_argp_param *param, doca_argp_param_cb_t callback);

/* Sets the type of the parameter's value. */
void doca_argp_param_set_type(struct doca_argp_param *param, enum doca_argp_type kind);

/* Makes parsing fail if the parameter is missing. */
void doca_argp_param_set_mandatory(struct doca_argp_param *param);

/* Allows the parameter to be given more than once. */
void doca_argp_param_set_multiplicity(struct doca_argp_param *param);

/* Allows the parameter only on the command line, and not in a JSON file. */
void doca_argp_param_set_cli_only(struct doca_argp_param *param);

/* Leaves the parameter out of the help. */
void doca_argp_param_set_hidden(struct doca_argp_param *param);

/* Adds a parameter to the parser, which owns it from now on, even if this call fails. */
doca_error_t doca_argp_register_param(struct doca_argp_param *param);

/* Sets the function that answers --version. */
doca_error_t doca_argp_register_version_callback(doca_argp_param_cb_t callback);

/* Sets a function that checks the configuration after all flags have been parsed. */
doca_error_t doca_argp_register_validation_callback(doca_argp_validation_cb_t callback);

/* Parses the command line and calls the callbacks. The process exits after --help and --version. */
doca_error_t doca_argp_start(int argc, char **argv);

/* Prints the help. */
void doca_argp_usage(void);

/* Returns the level that --log-level chose. */
doca_error_t doca_argp_get_log_level(int *level);

/* Returns the level that --sdk-log-level chose. */
doca_error_t doca_argp_get_sdk_log_level(int *level);

/* Frees the parser and its parameters. */
doca_error_t doca_argp_destroy(void);

DOCA_END_C

#endif
