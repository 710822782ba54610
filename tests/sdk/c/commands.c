/* Prints what doca_argp.h makes of commands, devices and the other kinds of parameter. */
#include <doca_argp.h>

#include "check.h"

static doca_error_t on_device(void *value, void *config)
{
	struct doca_argp_device_ctx *given = value;
	char name[DOCA_DEVINFO_IBDEV_NAME_SIZE];

	(void)config;
	OK(doca_devinfo_get_ibdev_name(doca_dev_as_devinfo(given->dev), name, sizeof(name)));
	printf("device %s %s;", name, given->devargs ? given->devargs : "-");
	return doca_dev_close(given->dev);
}

static doca_error_t on_representor(void *value, void *config)
{
	struct doca_argp_device_rep_ctx *given = value;
	char address[DOCA_DEVINFO_REP_PCI_ADDR_SIZE];

	OK(doca_devinfo_rep_get_pci_addr_str(doca_dev_rep_as_devinfo(given->dev_rep), address));
	printf("representor %s;", address);
	OK(doca_dev_rep_close(given->dev_rep));
	return on_device(&given->dev_ctx, config);
}

static doca_error_t on_rate(void *value, void *config)
{
	(void)config;
	printf("rate %.1f;", *(double *)value);
	return DOCA_SUCCESS;
}

static doca_error_t on_list(void *value, void *config)
{
	(void)config;
	printf("list %d;", *(bool *)value);
	return DOCA_SUCCESS;
}

static doca_error_t on_send(void *config)
{
	printf("send %s;", (char *)config);
	return DOCA_SUCCESS;
}

static doca_error_t on_error(enum doca_log_level level, const char *format, va_list values)
{
	printf("level %d: ", level);
	vprintf(format, values);
	return DOCA_SUCCESS;
}

static struct doca_argp_param *param(const char *name, enum doca_argp_type type, doca_argp_param_cb_t callback)
{
	struct doca_argp_param *made;

	OK(doca_argp_param_create(&made));
	(name[1] ? doca_argp_param_set_long_name : doca_argp_param_set_short_name)(made, name);
	doca_argp_param_set_description(made, "what it does");
	doca_argp_param_set_type(made, type);
	doca_argp_param_set_callback(made, callback);
	return made;
}

int main(int argc, char **argv)
{
	struct doca_argp_param *next;
	struct doca_argp_cmd *send;

	OK(doca_argp_init("tool", "configured"));
	OK(doca_argp_register_logger_callback(on_error));
	doca_argp_param_set_inherited(next = param("d", DOCA_ARGP_TYPE_DEVICE, on_device));
	doca_argp_param_set_mandatory(next);
	OK(doca_argp_register_param(next));
	doca_argp_param_set_singular(next = param("list", DOCA_ARGP_TYPE_BOOLEAN, on_list));
	OK(doca_argp_register_param(next));
	OK(doca_argp_register_param(param("r", DOCA_ARGP_TYPE_DEVICE_REP, on_representor)));

	OK(doca_argp_cmd_create(&send));
	CHECK(doca_argp_register_cmd(send) == DOCA_ERROR_INITIALIZATION);
	OK(doca_argp_cmd_create(&send));
	doca_argp_cmd_set_name(send, "send");
	doca_argp_cmd_set_description(send, "Sends");
	doca_argp_cmd_set_callback(send, on_send);
	OK(doca_argp_cmd_register_param(send, param("rate", DOCA_ARGP_TYPE_DOUBLE, on_rate)));
	OK(doca_argp_register_cmd(send));

	doca_error_t result = doca_argp_start(argc, argv);
	OK(doca_argp_destroy());
	return result != DOCA_SUCCESS;
}
