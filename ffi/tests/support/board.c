// No libc is linked on a board, which proves that the library needs none.

#include "platform.h"
#include "semihosting.h"

const size_t table_budget = 2 << 20;

static uint64_t arena[(7 << 19) / sizeof(uint64_t)];
static size_t words_taken;

void *take(size_t size) {
    uint64_t *block = &arena[words_taken];
    words_taken += (size + 7) / 8;
    if (words_taken > sizeof arena / sizeof *arena) {
        console_print("out of memory\n");
        console_exit(1);
    }
    return block;
}

void release_all(void) { words_taken = 0; }

int script_byte(void) {
    static const char name[] = "script.txt";
    static unsigned char buffer[4096];
    static uintptr_t file, next, end;
    if (!file) file = semihost(SYS_OPEN, (uintptr_t)(uintptr_t[]){(uintptr_t)name, 1, sizeof name - 1});
    if (next == end) {
        next = 0;
        end = sizeof buffer - semihost(SYS_READ, (uintptr_t)(uintptr_t[]){file, (uintptr_t)buffer, sizeof buffer});
    }
    return next < end ? buffer[next++] : -1;
}

void *memcpy(void *to, const void *from, size_t size) {
    while (size--) ((char *)to)[size] = ((const char *)from)[size];
    return to;
}

void *memset(void *to, int byte, size_t size) {
    while (size--) ((char *)to)[size] = (char)byte;
    return to;
}

int memcmp(const void *left, const void *right, size_t size) {
    for (const unsigned char *a = left, *b = right; size--; a++, b++) {
        if (*a != *b) return *a - *b;
    }
    return 0;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

int strcmp(const char *left, const char *right) { return memcmp(left, right, strlen(left) + 1); }
