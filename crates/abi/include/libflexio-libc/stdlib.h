/* The part of stdlib.h that kernels have. They cannot allocate. */
#ifndef DPA_RS_LIBFLEXIO_LIBC_STDLIB_H
#define DPA_RS_LIBFLEXIO_LIBC_STDLIB_H

#include <stddef.h>

#include <doca_compat.h>

DOCA_BEGIN_C

int abs(int value);
long labs(long value);

DOCA_END_C

#endif
