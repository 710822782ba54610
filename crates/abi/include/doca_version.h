/* The release of DOCA whose ABI the software device follows. */
#ifndef DPA_RS_DOCA_VERSION_H
#define DPA_RS_DOCA_VERSION_H

#include <stddef.h>

#include <doca_compat.h>

DOCA_BEGIN_C

#define DOCA_VERSION_MAJOR 3
#define DOCA_VERSION_MINOR 3
#define DOCA_VERSION_PATCH 0
#define DOCA_VERSION_STRING "3.3.0000"

/* A release as one number that can be compared. The patch of an official release counts in thousands. */
#define DOCA_VERSION_CALC_EXACT(x, y, build) ((size_t)(x) << 24 | (size_t)(y) << 16 | (size_t)(build))
#define DOCA_VERSION_CALC(x, y, z) DOCA_VERSION_CALC_EXACT(x, y, 1000 * (z))
#define DOCA_VERSION_EXACT (DOCA_VERSION_MAJOR << 24 | DOCA_VERSION_MINOR << 16 | DOCA_VERSION_PATCH)
#define DOCA_VERSION_OFFICIAL DOCA_VERSION_CALC(DOCA_VERSION_MAJOR, DOCA_VERSION_MINOR, DOCA_VERSION_PATCH)
#define DOCA_VERSION_EQ_CURRENT(x, y, z) (DOCA_VERSION_OFFICIAL == DOCA_VERSION_CALC(x, y, z))
#define DOCA_VERSION_LTE_CURRENT(x, y, z) (DOCA_VERSION_OFFICIAL >= DOCA_VERSION_CALC(x, y, z))

/* A struct that begins with DOCA_STRUCT_START records the release that the program was built for. */
#define DOCA_STRUCT_START size_t __doca_api_version
#define DOCA_STRUCT_GET_VERSION(pointer) ((pointer)->__doca_api_version)
#define DOCA_STRUCT_CTOR(it) ((it).__doca_api_version = DOCA_VERSION_EXACT)
#define DOCA_STRUCT_PTR_CTOR(pointer) (DOCA_STRUCT_GET_VERSION(pointer) = DOCA_VERSION_EXACT)
#define DOCA_STRUCT_MEMSET_CTOR(it) ((void)memset(&(it), 0, sizeof(it)), (void)DOCA_STRUCT_CTOR(it))
#define DOCA_STRUCT_PTR_MEMSET_CTOR(pointer) DOCA_STRUCT_MEMSET_CTOR((pointer)[0])
#define DOCA_STRUCT_CTOR_LIST_START .__doca_api_version = DOCA_VERSION_EXACT
#define DOCA_STRUCT_DEF(tag, name) struct tag name = {DOCA_STRUCT_CTOR_LIST_START}

/* Returns the release that the program was compiled against. */
static inline const char *doca_version(void)
{
	return DOCA_VERSION_STRING;
}

/* Returns the release of DOCA whose ABI the library has. */
const char *doca_version_runtime(void);

DOCA_END_C

#endif
