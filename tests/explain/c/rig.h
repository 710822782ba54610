/*
 * What the wrong programs share. Each is built twice: with WRONG as 1, and as its corrected twin.
 * A comment with an arrow marks the line that a report must name.
 */
#include <stdint.h>

#define BYTES 64
#define DEPTH 4

/* One end of a connection, with a thread that its completion wakes. */
struct side {
	uint64_t rdma, completion, notification, buffer;
	uint32_t mmap;
	uint64_t wakes;
};

struct rig {
	uint64_t dpa;
	struct side sides[2];
	/* The host waits for the first. The others are the kernels' own. */
	uint64_t done, first, second;
	/* An allocation of five zeroed words of 32 bits, and one of BYTES that nobody has written. */
	uint64_t words, fresh;
	uint64_t host_address;
	uint32_t host_mmap;
	/* What a case's host part gives its kernel. */
	uint64_t extra;
	volatile uint32_t is_pending, is_asleep;
};
