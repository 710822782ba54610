/* The command-line parser. A program has one. */
#ifndef DPA_RS_DOCA_ARGP_H
#define DPA_RS_DOCA_ARGP_H

#include <stdarg.h>
#include <stdbool.h>

#include <doca_error.h>
#include <doca_log.h>

DOCA_BEGIN_C

struct doca_argp_cmd;
struct doca_argp_param;
struct doca_dev;
struct doca_dev_rep;
struct doca_devinfo;

enum doca_argp_type {
	DOCA_ARGP_TYPE_UNKNOWN = 0,
	DOCA_ARGP_TYPE_STRING = 1,
	DOCA_ARGP_TYPE_INT = 2,
	DOCA_ARGP_TYPE_BOOLEAN = 3,
	DOCA_ARGP_TYPE_DEVICE = 4,
	DOCA_ARGP_TYPE_DEVICE_REP = 5,
	DOCA_ARGP_TYPE_DOUBLE = 6,
	/* DOCA 3.0's meaning of 4. The software device reads a value of this type as a device. */
	DOCA_ARGP_TYPE_JSON_OBJ = 4,
};

/* The value of a device parameter, such as pci/b1:00.0 or aux/0,ARGS. The program closes the device. */
struct doca_argp_device_ctx {
	struct doca_dev *dev;
	/* What follows the first comma, or null. */
	const char *devargs;
};

/* The value of a representor parameter, such as pci/03:00.0,pf0. The program closes both. */
struct doca_argp_device_rep_ctx {
	struct doca_argp_device_ctx dev_ctx;
	struct doca_dev_rep *dev_rep;
};

typedef doca_error_t (*doca_argp_param_cb_t)(void *value, void *config);
typedef doca_error_t (*doca_argp_validation_cb_t)(void *config);
typedef doca_error_t (*doca_argp_cmd_cb_t)(void *config);
typedef doca_error_t (*doca_argp_dpdk_cb_t)(int argc, char **argv);
typedef doca_error_t (*doca_argp_logger_cb_t)(enum doca_log_level level, const char *format, va_list values);
typedef doca_error_t (*doca_argp_dev_open_cb_t)(struct doca_devinfo *info, void *user, struct doca_dev **dev);

/* Sets the parser up. `name` may be null. `config` is passed to every callback. */
doca_error_t doca_argp_init(const char *name, void *config);

/* Creates a parameter. Give it a name, a description, a type and a callback before registering it. */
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

/* Sets the function that receives the parameter's value: a string, or a pointer to any other type. */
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

/* Forbids any other parameter beside this one. Mandatory parameters may then be missing. */
void doca_argp_param_set_singular(struct doca_argp_param *param);

/* Makes the parameter valid in the commands below the one that it is registered with. */
void doca_argp_param_set_inherited(struct doca_argp_param *param);

/* Creates a command. Give it a name and a description before registering it. */
doca_error_t doca_argp_cmd_create(struct doca_argp_cmd **command);

/* Frees a command that was never registered. */
doca_error_t doca_argp_cmd_destroy(struct doca_argp_cmd *command);

/* Sets the word that chooses the command. */
void doca_argp_cmd_set_name(struct doca_argp_cmd *command, const char *name);

/* Sets the command's line in the help. */
void doca_argp_cmd_set_description(struct doca_argp_cmd *command, const char *text);

/* Sets a function that is called when the command is chosen. */
void doca_argp_cmd_set_callback(struct doca_argp_cmd *command, doca_argp_cmd_cb_t callback);

/* Leaves the command out of the help. */
void doca_argp_cmd_set_hidden(struct doca_argp_cmd *command);

/* Adds a parameter to a command. The parser owns it from now on, even if this call fails. */
doca_error_t doca_argp_cmd_register_param(struct doca_argp_cmd *command, struct doca_argp_param *param);

/* Adds a command below another. The parser owns it from now on, even if this call fails. */
doca_error_t doca_argp_cmd_register_cmd(struct doca_argp_cmd *command, struct doca_argp_cmd *below);

/* Adds a command to the program. The parser owns it from now on, even if this call fails. */
doca_error_t doca_argp_register_cmd(struct doca_argp_cmd *command);

/* Sets a function that gets the words before `--`, with the program's name, as DPDK's flags. */
void doca_argp_set_dpdk_program(doca_argp_dpdk_cb_t callback);

/* Sets a function that receives the parser's error messages, in place of standard error. */
doca_error_t doca_argp_register_logger_callback(doca_argp_logger_cb_t callback);

/* Undoes doca_argp_register_logger_callback. */
doca_error_t doca_argp_disable_logger_callback(void);

/*
 * Sets a function that opens the devices of parameters, in place of doca_dev_open. DOCA 3.0 lacks this call.
 */
doca_error_t doca_argp_register_dev_open_callback(doca_argp_dev_open_cb_t callback, void *user);

DOCA_END_C

#endif
