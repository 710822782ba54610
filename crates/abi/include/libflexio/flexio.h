/* FlexIO is not modelled. These calls exist because NVIDIA's DPA samples link them. */
#ifndef DPA_RS_LIBFLEXIO_FLEXIO_H
#define DPA_RS_LIBFLEXIO_FLEXIO_H

#include <stddef.h>
#include <stdint.h>

#include <doca_compat.h>

DOCA_BEGIN_C

struct flexio_resource;

typedef enum flexio_status {
	FLEXIO_STATUS_SUCCESS = 0,
	FLEXIO_STATUS_FAILED = 1,
} flexio_status;

/* Always fails: the software device does not read resource files. */
flexio_status flexio_resources_create(
	const char *key, const void *file, size_t size, struct flexio_resource **resources);

/* Always fails, since no resources can have been created. */
flexio_status flexio_resources_destroy(struct flexio_resource *resources);

/* Always returns -1. */
int flexio_resources_get_eugs_num(struct flexio_resource *resources);

/* Always returns -1. */
int flexio_resources_get_eus_num(struct flexio_resource *resources);

/* Always returns null. */
uint32_t *flexio_resources_get_eus(struct flexio_resource *resources);

DOCA_END_C

#endif
