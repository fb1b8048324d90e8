#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "platform.h"

const size_t table_budget = 64 << 20;

static void *blocks[256];
static size_t block_count;

void *take(size_t size) {
    if (block_count == sizeof blocks / sizeof *blocks) abort();
    return blocks[block_count++] = malloc(size);
}

void release_all(void) {
    while (block_count > 0) free(blocks[--block_count]);
}

int script_byte(void) {
    static FILE *script;
    if (!script && !(script = fopen("script.txt", "rb"))) abort();
    return getc(script);
}

void console_print(const char *text) { fputs(text, stdout); }

void console_print_number(uint64_t number) { printf("%" PRIu64, number); }

void console_exit(int status) { exit(status); }
