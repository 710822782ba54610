/* For kernels: the timer and arithmetic that programs borrow from DOCA's congestion control library. */
#ifndef DPA_RS_DOCA_PCC_DEV_UTILS_H
#define DPA_RS_DOCA_PCC_DEV_UTILS_H

#include <doca_dpa_dev.h>
#include <dpaintrin.h>

#ifndef ALWAYS_INLINE
#define ALWAYS_INLINE static __always_inline
#endif
#ifndef FORCE_INLINE
#define FORCE_INLINE static __always_inline
#endif

/* The time in microseconds, and its low half. */
#define doca_pcc_dev_get_thread_time __dpa_thread_time
#define doca_pcc_dev_get_timer __dpa_thread_time
#define doca_pcc_dev_get_timer_lo() ((uint32_t)__dpa_thread_time())

/* Arithmetic in Q16.16. */
#define doca_pcc_dev_fxp_recip __dpa_fxp_rcp
#define doca_pcc_dev_fxp_power2 __dpa_fxp_pow2
#define doca_pcc_dev_fxp_log2 __dpa_fxp_log2
#define doca_pcc_dev_fxp_mult(x, y) ((uint32_t)(doca_pcc_dev_mult(x, y) / 65536))

/* The product in 64 bits. */
static inline uint64_t doca_pcc_dev_mult(uint64_t x, uint64_t y)
{
	return x * y;
}

/* The position of the highest set bit, counted from 1. */
static inline int doca_pcc_dev_fls(uint32_t x)
{
	return x ? 32 - __builtin_clz(x) : 0;
}

#define doca_pcc_dev_fence_all __dpa_thread_system_fence
#define doca_pcc_dev_fence_memory() __dpa_thread_memory_fence(__DPA_RW, __DPA_RW)
#define doca_pcc_dev_fence_io() __dpa_thread_window_fence(__DPA_RW, __DPA_RW)
#define doca_pcc_dev_fence_w_r() __dpa_thread_memory_fence(__DPA_W, __DPA_R)

#endif
