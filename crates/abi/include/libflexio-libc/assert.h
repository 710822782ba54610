/* A failed assertion is logged, and ends the context. */
#ifndef DPA_RS_LIBFLEXIO_LIBC_ASSERT_H
#define DPA_RS_LIBFLEXIO_LIBC_ASSERT_H

#include <doca_dpa_dev.h>
#include <libflexio-dev/flexio_dev_err.h>

#ifdef NDEBUG
#define assert(fact) ((void)0)
#else
#define assert(fact) \
	((fact) ? (void)0 : \
		  (DOCA_DPA_DEV_LOG_ERR("assertion failed at %s:%d: %s", __FILE__, __LINE__, #fact), flexio_dev_error(0x81)))
#endif

#ifndef __cplusplus
#define static_assert _Static_assert
#endif

#endif
