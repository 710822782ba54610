/* Prints what doca_argp makes of its command line, through doca_log. */
#include <doca_argp.h>
#include <doca_log.h>

#include "check.h"

DOCA_LOG_REGISTER(FLAGS);

static doca_error_t text(void *value, void *config)
{
	DOCA_LOG_INFO("%s name=%s", (char *)config, (char *)value);
	return DOCA_SUCCESS;
}

static doca_error_t number(void *value, void *config)
{
	DOCA_LOG_WARN("%s count=%d", (char *)config, *(int *)value);
	return DOCA_SUCCESS;
}

static void add(const char *brief, const char *name, enum doca_argp_type type, doca_argp_param_cb_t callback)
{
	struct doca_argp_param *param;

	OK(doca_argp_param_create(&param));
	doca_argp_param_set_short_name(param, brief);
	doca_argp_param_set_long_name(param, name);
	doca_argp_param_set_description(param, "a flag");
	doca_argp_param_set_callback(param, callback);
	doca_argp_param_set_type(param, type);
	if (type == DOCA_ARGP_TYPE_STRING)
		doca_argp_param_set_mandatory(param);
	OK(doca_argp_register_param(param));
}

int main(int argc, char **argv)
{
	OK(doca_log_backend_create_standard());
	OK(doca_argp_init(NULL, "config"));
	add("pf_dev", "name", DOCA_ARGP_TYPE_STRING, text);
	add("c", "count", DOCA_ARGP_TYPE_INT, number);
	if (doca_argp_start(argc, argv) != DOCA_SUCCESS)
		return 2;
	DOCA_LOG_DBG("in detail");
	return doca_argp_destroy();
}
