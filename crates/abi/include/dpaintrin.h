/* For kernels: the DPA's fences, counters and fixed-point functions, in standard RISC-V. */
#ifndef DPA_RS_DPAINTRIN_H
#define DPA_RS_DPAINTRIN_H

#include <stdint.h>

#define DPA_INTRIN_VERSION(major, minor) ((major) * 1000 + (minor))
#ifndef DPA_INTRIN_VERSION_USED
#define DPA_INTRIN_VERSION_USED DPA_INTRIN_VERSION(1, 3)
#endif

/* The spaces, and the kinds of access, are masks over the four bits of a fence: i, o, r and w. */
#define __DPA_HEAP 3
#define __DPA_MEMORY 3
#define __DPA_MMIO 12
#define __DPA_SYSTEM 15
#define __DPA_R 10
#define __DPA_W 5
#define __DPA_RW 15

#define __dpa_thread_fence(space, before, after) \
	__asm__ volatile(".4byte %0" : : "i"(((space) & (before)) << 24 | ((space) & (after)) << 20 | 15) : "memory")

#define __dpa_thread_memory_fence(before, after) __dpa_thread_fence(__DPA_MEMORY, before, after)
#define __dpa_thread_window_fence(before, after) __dpa_thread_fence(__DPA_MMIO, before, after)
#define __dpa_thread_outbox_fence __dpa_thread_window_fence
#define __dpa_thread_system_fence() __asm__ volatile("fence iorw, iorw" ::: "memory")
#define __dpa_thread_memory_writeback() __asm__ volatile("fence w, w" ::: "memory")
#define __dpa_thread_window_writeback() __asm__ volatile("fence o, o" ::: "memory")
#define __dpa_thread_window_read_inv() __asm__ volatile("fence i, i" ::: "memory")
#define __dpa_compiler_barrier() __asm__ volatile("" ::: "memory")

/* On a card this lets the cache drop a line. Keeping it is always allowed. */
#define __dpa_data_ignore(address) ((void)(address))

#define DPA_EMU_COUNTER(name, instruction) \
	static inline uint64_t name(void) \
	{ \
		uint64_t value; \
		__asm__ volatile(instruction " %0" : "=r"(value)); \
		return value; \
	}

DPA_EMU_COUNTER(__dpa_thread_cycles, "rdcycle")
DPA_EMU_COUNTER(__dpa_thread_time, "rdtime") /* in microseconds */
DPA_EMU_COUNTER(__dpa_thread_inst_ret, "rdinstret")
#undef DPA_EMU_COUNTER

/*
 * Copies fields from `from` to `to`. Each field is three numbers of bytes: its offset in `to`, its offset in
 * `from`, and its length. A negative length also reverses the field's bytes.
 */
#define __extract_fields(to, from, ...) \
	do { \
		const int dpa_fields[] = {__VA_ARGS__}; \
		for (unsigned dpa_at = 0; dpa_at + 2 < sizeof(dpa_fields) / sizeof(int); dpa_at += 3) \
			dpa_emu_copy_field((uint8_t *)(to), (const uint8_t *)(from), dpa_fields + dpa_at); \
	} while (0)

static inline void dpa_emu_copy_field(uint8_t *to, const uint8_t *from, const int *field)
{
	int len = field[2] < 0 ? -field[2] : field[2];

	for (int at = 0; at < len; at++)
		to[field[0] + at] = from[field[1] + (field[2] < 0 ? len - 1 - at : at)];
}

/* The rest are in Q16.16, and saturate. A card may round the last bits differently. */

static inline int __dpa_fxp_rcp(int x)
{
	if (x >= -2 && x <= 2)
		return x < 0 ? INT32_MIN : INT32_MAX;
	return (int)((INT64_C(1) << 32) / x);
}

static inline int __dpa_fxp_log2(unsigned int x)
{
	if (x == 0)
		return INT32_MIN;
	int top = 31 - __builtin_clz(x), result = (top - 16) * 65536;
	uint64_t mantissa = (uint64_t)x << (31 - top);

	/* Squaring doubles the logarithm, which brings out its next bit. */
	for (int bit = 1 << 15; bit; bit >>= 1) {
		mantissa = mantissa * mantissa >> 31;
		if (mantissa >> 32) {
			mantissa >>= 1;
			result += bit;
		}
	}
	return result;
}

static inline int __dpa_fxp_pow2(int x)
{
	int whole = x >> 16;

	if (whole >= 15 || whole < -16)
		return whole < 0 ? 0 : INT32_MAX;
	/* The series of e to the power of the fraction times ln 2, in Q1.31. */
	uint64_t exponent = (uint64_t)(x & 0xffff) * 1488522236 >> 16, term = UINT64_C(1) << 31, sum = 0;

	for (unsigned int n = 1; term; n++) {
		sum += term;
		term = (term * exponent >> 31) / n;
	}
	return (int)(sum >> (15 - whole));
}

#endif
