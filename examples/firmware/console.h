// Output without printf, which would bring an allocator with it.

#ifndef CONSOLE_H
#define CONSOLE_H

#include <stdint.h>

void console_print(const char *text);
void console_print_number(uint64_t number);
void console_exit(int status);

#endif
