// QEMU's virt machine loads the image into zeroed RAM, and jumps to its start.

    .option arch, +zicsr
    .section .text.start, "ax"
    .global _start
_start:
    la sp, stack_top
    la t0, trap
    csrw mtvec, t0
    call main
    tail console_exit

    .balign 4
trap:
    li a0, 1
    tail console_exit
