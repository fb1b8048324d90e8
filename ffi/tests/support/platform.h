// What a test needs, from an operating system or from a bare board.

#ifndef PLATFORM_H
#define PLATFORM_H

#include <stddef.h>

#include "console.h"

// How much a table may `take`.
extern const size_t table_budget;

// Uninitialised memory. On the host each block has an exact size, so that an overrun is caught.
void *take(size_t size);
void release_all(void);

// The next byte of script.txt in the working folder, or -1 at its end.
int script_byte(void);

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *left, const void *right, size_t size);
int strcmp(const char *left, const char *right);
size_t strlen(const char *text);

#endif
