// Assertions that work on a bare board.

#ifndef EXPECT_H
#define EXPECT_H

#include <tickgate.h>

#include "platform.h"

static inline void expect_at(const char *file, int line, uint64_t got, uint64_t expected) {
    if (got == expected) return;
    console_print(file);
    console_print(":");
    console_print_number((uint64_t)line);
    console_print(": expected ");
    console_print_number(expected);
    console_print(", got ");
    console_print_number(got);
    console_print("\n");
    console_exit(1);
}

#define EQUAL(got, expected) expect_at(__FILE__, __LINE__, (uint64_t)(got), (uint64_t)(expected))
#define OK(call) EQUAL(call, TICKGATE_OK)

#endif
