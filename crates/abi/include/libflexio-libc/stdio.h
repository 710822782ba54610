/* The part of stdio.h that kernels have. */
#ifndef DPA_RS_LIBFLEXIO_LIBC_STDIO_H
#define DPA_RS_LIBFLEXIO_LIBC_STDIO_H

#include <stddef.h>

#include <doca_compat.h>

DOCA_BEGIN_C

/* Logs at the level INFO. */
int printf(const char *format, ...) DOCA_PRINTF(1, 2);

DOCA_END_C

#endif
