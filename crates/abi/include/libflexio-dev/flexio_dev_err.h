/* Fatal errors. */
#ifndef DPA_RS_LIBFLEXIO_DEV_FLEXIO_DEV_ERR_H
#define DPA_RS_LIBFLEXIO_DEV_FLEXIO_DEV_ERR_H

#include <stdint.h>

#include <doca_compat.h>

DOCA_BEGIN_C

/* Ends the whole context. The codes from 128 up are for programs. */
__attribute__((__noreturn__)) void flexio_dev_error(uint8_t code);

DOCA_END_C

#endif
