#include "console.h"

#include "semihosting.h"

void console_print(const char *text) { semihost(SYS_WRITE0, (uintptr_t)text); }

void console_print_number(uint64_t number) {
    char digits[21], *first = &digits[20];
    *first = '\0';
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    console_print(first);
}

void console_exit(int status) {
    enum { APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };
    for (;;) semihost(SYS_EXIT, status == 0 ? APPLICATION_EXIT : RUN_TIME_ERROR);
}
