/* Types that calling conventions treat differently. */
#include <stdint.h>

struct floats {
	float x, y;
} __dpa_global__;

struct mixed {
	double real;
	int8_t small;
};

struct __attribute__((packed, aligned(8))) odd {
	uint8_t tag;
	uint64_t value;
	uint16_t rest[20];
};

enum colour { RED, BLUE = -2 };
