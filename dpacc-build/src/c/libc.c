/* The part of the C library that kernels use. The mem* functions and strlen are Rust's builtins. */
#include <stdlib.h>
#include <string.h>

#define WEAK __attribute__((weak))

WEAK void *memchr(const void *bytes, int wanted, size_t len)
{
	const unsigned char *at = bytes;

	for (; len > 0; len--, at++)
		if (*at == (unsigned char)wanted)
			return (void *)at;
	return NULL;
}

WEAK size_t strnlen(const char *text, size_t most)
{
	const char *end = memchr(text, 0, most);

	return end ? (size_t)(end - text) : most;
}

WEAK int strncmp(const char *a, const char *b, size_t most)
{
	for (; most > 0; most--, a++, b++)
		if (*a != *b || !*a)
			return (unsigned char)*a - (unsigned char)*b;
	return 0;
}

WEAK int strcmp(const char *a, const char *b)
{
	return strncmp(a, b, (size_t)-1);
}

WEAK char *strcpy(char *to, const char *from)
{
	return memcpy(to, from, strlen(from) + 1);
}

WEAK char *strncpy(char *to, const char *from, size_t room)
{
	size_t len = strnlen(from, room);

	memset(to + len, 0, room - len);
	return memcpy(to, from, len);
}

WEAK char *strchr(const char *text, int wanted)
{
	return memchr(text, wanted, strlen(text) + 1);
}

WEAK int abs(int value)
{
	return value < 0 ? -value : value;
}

WEAK long labs(long value)
{
	return value < 0 ? -value : value;
}

/* The compiler calls these for complex numbers. They make no special case of infinities. */
#define MAGNITUDE(x) ((x) < 0 ? -(x) : (x))
#define COMPLEX_ARITHMETIC(type, multiply, divide) \
	WEAK _Complex type multiply(type a, type b, type c, type d) \
	{ \
		return __builtin_complex(a * c - b * d, a * d + b * c); \
	} \
	/* Smith's method: dividing through by the larger of c and d avoids overflow. */ \
	WEAK _Complex type divide(type a, type b, type c, type d) \
	{ \
		if (MAGNITUDE(c) < MAGNITUDE(d)) \
			return divide(b, -a, d, -c); \
		type ratio = d == 0 ? d : d / c, scale = c + d * ratio; \
		return __builtin_complex((a + b * ratio) / scale, (b - a * ratio) / scale); \
	}

COMPLEX_ARITHMETIC(float, __mulsc3, __divsc3)
COMPLEX_ARITHMETIC(double, __muldc3, __divdc3)
COMPLEX_ARITHMETIC(long double, __multc3, __divtc3)
