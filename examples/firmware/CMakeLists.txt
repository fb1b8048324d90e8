# With the C bundle unpacked at BUNDLE:
# cmake -S examples/firmware -B build --toolchain arm-none-eabi.cmake -DCMAKE_PREFIX_PATH=BUNDLE
# cmake --build build
# qemu-system-arm -M microbit -nographic -semihosting -kernel build/firmware.elf
cmake_minimum_required(VERSION 3.21)
project(firmware C)

set(CPU_FLAGS -mcpu=cortex-m0 CACHE STRING "The core")

# Before find_package, which chooses the library by these flags.
add_compile_options(${CPU_FLAGS})
find_package(tickgate 0.1 REQUIRED)

add_executable(firmware main.c console.c startup.c)
set_target_properties(firmware PROPERTIES SUFFIX .elf C_STANDARD 11)
target_compile_options(firmware PRIVATE -Os -Wall -Wextra -pedantic -ffunction-sections)
target_link_libraries(firmware PRIVATE tickgate::tickgate)

# --gc-sections leaves out every part of tickgate that the firmware does not call.
target_link_options(firmware PRIVATE ${CPU_FLAGS} -nostartfiles --specs=nano.specs
    -T${CMAKE_CURRENT_SOURCE_DIR}/cortex-m.ld LINKER:--gc-sections LINKER:-Map=firmware.map)
