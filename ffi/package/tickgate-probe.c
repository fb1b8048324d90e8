// Never compiles. Its error names the library that suits this compiler and its flags, which needs no
// linker and no start-up code.

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error tickgate wants: unknown

#elif defined(__linux__)
#if defined(__x86_64__) && defined(__LP64__)
#error tickgate wants: x86_64-unknown-linux-gnu
#elif defined(__aarch64__) && defined(__LP64__)
#error tickgate wants: aarch64-unknown-linux-gnu
#elif defined(__i386__)
#error tickgate wants: i686-unknown-linux-gnu
#else
#error tickgate wants: unknown
#endif

// The library has no floats, so only the calling convention matters, and a core runs an earlier one's code.
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#if __ARM_ARCH_ISA_THUMB < 2
#error tickgate wants: thumbv6m-none-eabi
#elif !defined(__ARM_PCS_VFP)
#error tickgate wants: thumbv7m-none-eabi
#elif __ARM_ARCH < 8
#error tickgate wants: thumbv7em-none-eabihf
#else
#error tickgate wants: thumbv8m.main-none-eabihf
#endif

#elif defined(__riscv) && __riscv_xlen == 32
#if defined(__riscv_32e)
#error tickgate wants: riscv32e-unknown-none-elf
#elif defined(__riscv_float_abi_single)
#error tickgate wants: riscv32imafc-unknown-none-elf
#elif !defined(__riscv_float_abi_soft)
#error tickgate wants: unknown
#elif !defined(__riscv_div)
#error tickgate wants: riscv32i-unknown-none-elf
#elif !defined(__riscv_compressed) && !defined(__riscv_zca)
#error tickgate wants: riscv32im-unknown-none-elf
#else
#error tickgate wants: riscv32imc-unknown-none-elf
#endif

#else
#error tickgate wants: unknown
#endif
