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

/* Records in a struct the release that the program was built for. */
#define DOCA_VERSION_EXACT (DOCA_VERSION_MAJOR << 24 | DOCA_VERSION_MINOR << 16 | DOCA_VERSION_PATCH)
#define DOCA_STRUCT_CTOR(it) ((it).__doca_api_version = DOCA_VERSION_EXACT)

/* Returns the release that the program was compiled against. */
static inline const char *doca_version(void)
{
	return DOCA_VERSION_STRING;
}

/* Returns the release of DOCA whose ABI the library has. */
const char *doca_version_runtime(void);

DOCA_END_C

#endif
