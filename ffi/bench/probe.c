// The least firmware that sets one limiter up and asks it. The build defines STATE, SET_UP and ASK.
//
// It prints the stack that each of the two took, and how many calls were admitted.

#include <tickgate.h>

#include "console.h"
#include "plain.h"

#define LIMIT 10
#define PERIOD TICKGATE_SECOND
#define STORAGE storage, sizeof storage

enum { CALLS = 64, PAINTED_WORDS = 1280, PAINT = 0x5AA5C33C };

STATE;

__attribute__((noipa)) static void print_stack_used(int words) {
    console_print_number(4 * words);
    console_print(" ");
}

// These two are inlined, so that all below the stack pointer is the library's.
__attribute__((always_inline)) static inline volatile uint32_t *paint_stack(void) {
    volatile uint32_t *stack;
    __asm__ volatile("mov %0, sp" : "=r"(stack));
    for (int word = 1; word <= PAINTED_WORDS; word++) stack[-word] = PAINT;
    return stack;
}

__attribute__((always_inline)) static inline void report_stack(volatile uint32_t *stack) {
    int words = PAINTED_WORDS;
    while (words > 0 && stack[-words] == PAINT) words--;
    print_stack_used(words);
}

__attribute__((noipa)) static void set_up(void) {
    volatile uint32_t *stack = paint_stack();
    SET_UP;
    report_stack(stack);
}

// An hour after reset, calls come at nearly three times the limit.
__attribute__((noipa)) static unsigned measured(void) {
    unsigned admitted = 0;
    uint32_t now_ms = 3600000;
    uint64_t now = TICKGATE_HOUR;
    volatile uint32_t *stack = paint_stack();
    for (int call = 0; call < CALLS; call++, now_ms += 37, now += 37 * TICKGATE_MILLISECOND) {
        // Every build keeps both clocks, the empty one too, so that neither counts as a limiter's flash.
        __asm__ volatile("" : : "r"(now), "r"(now_ms));
        tickgate_decision decision;
        decision.allowed = false;
        ASK;
        admitted += decision.allowed;
    }
    report_stack(stack);
    return admitted;
}

int main(void) {
    set_up();
    console_print_number(measured());
    return 0;
}
