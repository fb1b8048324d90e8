# Links the least program with whichever library the bundle chooses.
cmake_minimum_required(VERSION 3.13)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(choice ${LANGUAGE})

find_package(tickgate 0.1 REQUIRED)

add_executable(choice main.c)
set_source_files_properties(main.c PROPERTIES LANGUAGE ${LANGUAGE})
target_link_libraries(choice PRIVATE tickgate::tickgate)
target_link_options(choice PRIVATE -nostdlib LINKER:--entry=main,--gc-sections,--fatal-warnings)
target_compile_options(choice PRIVATE -ffreestanding -fno-exceptions)
