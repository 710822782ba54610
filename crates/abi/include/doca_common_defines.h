/* Branch hints. */
#ifndef DPA_RS_DOCA_COMMON_DEFINES_H
#define DPA_RS_DOCA_COMMON_DEFINES_H

#define doca_likely(condition) __builtin_expect((condition) ? 1 : 0, 1)
#define doca_unlikely(condition) __builtin_expect((condition) ? 1 : 0, 0)

#endif
