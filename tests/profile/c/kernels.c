/* The first four entries are counted by hand in counts.rs. An arrow marks a line that a report must name. */
#include <doca_dpa_dev.h>
#include <doca_dpa_dev_buf.h>
#include <dpaintrin.h>

#include "entries.h"

#pragma clang diagnostic ignored "-Wunused-parameter"
#define NAKED __attribute__((naked))

uint64_t a_static;
const uint64_t a_constant = 5;

__dpa_rpc__ NAKED uint64_t arithmetic(PARAMETERS)
{
	__asm__("   li t0, 3\n"
		"1: mul t1, a0, t0\n"
		"   andi t2, a0, 1\n"
		"   beqz t2, 2f\n"
		"   divu t1, t1, t0\n"
		"   remu t1, t1, t0\n"
		"2: addi a0, a0, -1\n"
		"   bnez a0, 1b\n"
		"   ret");
}

__dpa_rpc__ NAKED uint64_t memory(PARAMETERS)
{
	__asm__("   addi sp, sp, -16\n"
		"   mv t3, sp\n"
		"   lla t1, a_static\n"
		"   lla t2, a_constant\n"
		"1: sd a0, 0(sp)\n"
		"   ld t0, 0(t3)\n"
		"   ld t0, 0(sp)\n"
		"   ld t0, 0(a1)\n"
		"   sd t0, 8(a1)\n"
		"   sw t0, 16(a1)\n"
		"   amoadd.d t0, a0, (a1)\n"
		"   ld t0, 0(t1)\n"
		"   sd t0, 0(t1)\n"
		"   ld t0, 0(t2)\n"
		"   fence rw, rw\n"
		"   addi a0, a0, -1\n"
		"   bnez a0, 1b\n"
		"   addi sp, sp, 16\n"
		"   ret");
}

__attribute__((used)) NAKED void leaf(void)
{
	__asm__("nop\n ret");
}

__attribute__((used)) NAKED void tail(void)
{
	__asm__("nop\n nop\n j leaf");
}

__dpa_rpc__ NAKED uint64_t calls(PARAMETERS)
{
	__asm__("   addi sp, sp, -16\n"
		"   sd ra, 0(sp)\n"
		"   sd s0, 8(sp)\n"
		"   mv s0, a0\n"
		"1: jal leaf\n"
		"   lla t0, tail\n"
		"   jalr t0\n"
		"   jal doca_dpa_dev_thread_rank\n"
		"   addi s0, s0, -1\n"
		"   bnez s0, 1b\n"
		"   ld ra, 0(sp)\n"
		"   ld s0, 8(sp)\n"
		"   addi sp, sp, 16\n"
		"   ret");
}

__dpa_rpc__ NAKED uint64_t window(PARAMETERS)
{
	__asm__("   addi sp, sp, -16\n"
		"   sd ra, 0(sp)\n"
		"   sd a0, 8(sp)\n"
		"   mv a0, a2\n"
		"   mv a1, a3\n"
		"   jal doca_dpa_dev_mmap_get_external_ptr\n"
		"   ld t1, 8(sp)\n"
		"1: fence i, i\n"
		"   ld t0, 0(a0)\n"
		"   ld t0, 8(a0)\n"
		"   ld t0, 64(a0)\n"
		"   sd t1, 128(a0)\n"
		"   fence o, o\n"
		"   addi t1, t1, -1\n"
		"   bnez t1, 1b\n"
		"   ld ra, 0(sp)\n"
		"   addi sp, sp, 16\n"
		"   ret");
}

static inline uint32_t mix(uint32_t into, uint32_t from, int bits)
{
	return (into ^ from) - (from << bits | from >> (32 - bits)); // <- mix
}

/* Seven steps of xor, rotate and subtract, as in the last mix of Jenkins's hash. Each result feeds the next round. */
__dpa_rpc__ uint64_t hash(PARAMETERS)
{
	uint32_t c = mmap;

	while (n--) {
		uint32_t a = heap + c, b = host;

		c = mix(c, b + n, 14);
		a = mix(a, c, 11);
		b = mix(b, a, 25);
		c = mix(c, b, 16);
		a = mix(a, c, 4);
		b = mix(b, a, 14);
		c = mix(c, b, 24);
	}
	return c;
}

__attribute__((noinline)) uint64_t follow(uint64_t address, uint64_t steps)
{
#pragma nounroll
	while (steps--)
		address = *(volatile uint64_t *)address;
	return address;
}

/* Takes a million steps round a ring of n cache lines. */
__dpa_rpc__ uint64_t chase(PARAMETERS)
{
	for (uint64_t line = 0; line < n; line++)
		*(uint64_t *)(heap + 64 * line) = heap + 64 * (line + 1 == n ? 0 : line + 1);
	return follow(heap, 1000000);
}

__dpa_rpc__ uint64_t branchy(PARAMETERS)
{
	volatile uint64_t *words = (uint64_t *)heap;

	for (uint64_t round = 0; round < n; round++) {
		if (words[0] == 0)
			words[1] = round; // <- always
		else
			doca_dpa_dev_thread_finish(); // <- never
	}
	return 0;
}

__attribute__((noinline)) uint64_t fibonacci(uint64_t n)
{
	return n < 2 ? n : fibonacci(n - 1) ^ fibonacci(n - 2) * 3;
}

__dpa_rpc__ uint64_t nested(PARAMETERS)
{
	return fibonacci(n) + 1;
}

__dpa_rpc__ uint64_t costly(PARAMETERS)
{
	volatile uint64_t *one = (uint64_t *)doca_dpa_dev_mmap_get_external_ptr(mmap, host);
	volatile uint64_t *other = (uint64_t *)doca_dpa_dev_mmap_get_external_ptr(other_mmap, other_host);
	volatile uint64_t sum = 1;
	volatile double real = 1;

	for (uint64_t round = 1; round <= n; round++) {
		real = real * 1.01; // <- soft_float
		sum += heap / round; // <- division
		sum += *one + *other; // <- window_switch
		DOCA_DPA_DEV_LOG_DBG("round %lu\n", round); // <- logging
	}
	return sum;
}

__dpa_rpc__ uint64_t poll_host(PARAMETERS)
{
	volatile uint64_t *flag = (uint64_t *)doca_dpa_dev_mmap_get_external_ptr(mmap, host);

	do
		__dpa_thread_window_read_inv();
	while (!*flag && --n); // <- polling_host_memory
	return n;
}
