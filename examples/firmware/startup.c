// The vector table, and the way from reset to main.

#include <stdint.h>

#include "console.h"

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

int main(void);

void Reset_Handler(void) {
#ifdef __ARM_FP
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20;  // CPACR: switch the FPU on
    __asm__ volatile("dsb\n isb");
#endif
    const uint32_t *from = data_image;
    for (volatile uint32_t *to = data_start; to < data_end; to++) *to = *from++;
    for (volatile uint32_t *to = bss_start; to < bss_end; to++) *to = 0;
    console_exit(main());
}

static void unexpected(void) {
    console_print("unexpected exception\n");
    console_exit(1);
}

void SysTick_Handler(void) __attribute__((weak, alias("unexpected")));

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {stack_top, {Reset_Handler, unexpected, unexpected, [14] = SysTick_Handler}};
