/* The part of string.h that kernels have. */
#ifndef DPA_RS_LIBFLEXIO_LIBC_STRING_H
#define DPA_RS_LIBFLEXIO_LIBC_STRING_H

#include <stddef.h>

#include <doca_compat.h>

DOCA_BEGIN_C

void *memchr(const void *bytes, int wanted, size_t len);
int memcmp(const void *a, const void *b, size_t len);
void *memcpy(void *to, const void *from, size_t len);
void *memmove(void *to, const void *from, size_t len);
void *memset(void *to, int byte, size_t len);
char *strchr(const char *text, int wanted);
int strcmp(const char *a, const char *b);
char *strcpy(char *to, const char *from);
size_t strlen(const char *text);
int strncmp(const char *a, const char *b, size_t most);
char *strncpy(char *to, const char *from, size_t room);
size_t strnlen(const char *text, size_t most);

DOCA_END_C

#endif
