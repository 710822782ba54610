/* Decides whether doca_compat.h includes the C library's headers. It does not for kernels. */
#ifndef DPA_RS_DOCA_CONFIG_H
#define DPA_RS_DOCA_CONFIG_H

#include <doca_build_config.h>

#if !defined(DOCA_DPA_DEVICE) && !defined(__riscv)
#define DOCA_COMPAT_HELPERS
#endif

#endif
