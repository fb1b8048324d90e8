# With the C bundle unpacked at BUNDLE:
# cmake -S examples/c-host -B build -DCMAKE_PREFIX_PATH=BUNDLE
# cmake --build build
# tail -f app.log | build/throttle '5/minute; 100/day'
cmake_minimum_required(VERSION 3.13)
project(throttle C)

set(TICKGATE_LIBRARY tickgate::tickgate CACHE STRING "tickgate::tickgate (static) or tickgate::shared")

find_package(tickgate 0.1 REQUIRED)

add_executable(throttle throttle.c)
target_link_libraries(throttle PRIVATE ${TICKGATE_LIBRARY})
