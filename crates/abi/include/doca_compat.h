/* What every header of the software device needs. */
#ifndef DPA_RS_DOCA_COMPAT_H
#define DPA_RS_DOCA_COMPAT_H

#include <doca_config.h>

#ifdef __cplusplus
#define DOCA_BEGIN_C extern "C" {
#define DOCA_END_C }
#else
#define DOCA_BEGIN_C
#define DOCA_END_C
#endif

#define DOCA_PRINTF(text, first) __attribute__((__format__(__printf__, text, first)))

/* dpacc defines these markers. On the host they expand to nothing, so that shared headers can use them. */
#ifndef __dpa_global__
#define __dpa_global__
#endif
#ifndef __dpa_rpc__
#define __dpa_rpc__
#endif

/* How settled a function is. Each keeps the function and exports it. None gives a warning here. */
#define DOCA_USED __attribute__((__used__))
#define DOCA_STABLE DOCA_USED __attribute__((__visibility__("default")))
#define DOCA_EXPERIMENTAL DOCA_STABLE
#define DOCA_DEPRECATED DOCA_STABLE

/* Programs written for DOCA use these without including them. */
#ifdef DOCA_COMPAT_HELPERS
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <doca_version.h>
#endif

#endif
