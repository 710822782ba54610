/* Every entry takes a count, 16 MiB of the heap, and two mmaps of 4 KiB of host memory. */
#include <stdint.h>

#define PARAMETERS uint64_t n, uint64_t heap, uint32_t mmap, uint64_t host, uint32_t other_mmap, uint64_t other_host
#define ENTRIES(X) \
	X(arithmetic) X(memory) X(calls) X(window) X(hash) X(chase) X(branchy) X(nested) X(costly) X(poll_host)
