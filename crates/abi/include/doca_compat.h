/* What every header of the software device needs. */
#ifndef DPA_RS_DOCA_COMPAT_H
#define DPA_RS_DOCA_COMPAT_H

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

#endif
