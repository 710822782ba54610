/* How a program names the release of FlexIO that it was written for. */
#ifndef DPA_RS_LIBFLEXIO_FLEXIO_VER_H
#define DPA_RS_LIBFLEXIO_FLEXIO_VER_H

#define FLEXIO_VER(major, minor, patch) ((major) * 65536 + (minor) * 256 + (patch))

#endif
