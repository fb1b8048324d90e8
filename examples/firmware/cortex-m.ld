/* 32 kB of flash and 4 kB of RAM, at the addresses of QEMU's microbit. --defsym changes any of these. */
MEMORY
{
    FLASH (rx) : ORIGIN = DEFINED(flash_origin) ? flash_origin : 0x00000000,
                 LENGTH = DEFINED(flash_size) ? flash_size : 32K
    RAM (rw) : ORIGIN = DEFINED(ram_origin) ? ram_origin : 0x20000000,
               LENGTH = DEFINED(ram_size) ? ram_size : 4K
}

ENTRY(Reset_Handler)

SECTIONS
{
    .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH

    /* The stack comes first, so that it cannot overflow into the data. It faults instead. */
    .stack (NOLOAD) : { . += DEFINED(stack_size) ? stack_size : 2K; stack_top = .; } > RAM

    .data : ALIGN(8) { data_start = .; *(.data .data.*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    data_image = LOADADDR(.data);

    .bss (NOLOAD) : ALIGN(8) { bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(4); bss_end = .; } > RAM
}
