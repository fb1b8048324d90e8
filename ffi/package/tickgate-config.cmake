# tickgate::tickgate is the static library, and tickgate::shared the shared one where there is one.

get_filename_component(_tickgate_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/tickgate-choose.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/tickgate-choose.cmake")
    _tickgate_choose("${_tickgate_root}/lib")
else()
    set(_tickgate_lib "${_tickgate_root}/lib")
endif()

if(NOT _tickgate_lib)
    set(tickgate_FOUND FALSE)
    unset(_tickgate_root)
    return()
endif()

if(NOT TARGET tickgate::tickgate)
    add_library(tickgate::tickgate STATIC IMPORTED)
    set_target_properties(tickgate::tickgate PROPERTIES
        IMPORTED_LOCATION "${_tickgate_lib}/libtickgate.a"
        INTERFACE_INCLUDE_DIRECTORIES "${_tickgate_root}/include")
endif()

if(NOT TARGET tickgate::shared AND EXISTS "${_tickgate_lib}/@SONAME@")
    add_library(tickgate::shared SHARED IMPORTED)
    set_target_properties(tickgate::shared PROPERTIES
        IMPORTED_LOCATION "${_tickgate_lib}/@SONAME@"
        IMPORTED_SONAME "@SONAME@"
        INTERFACE_INCLUDE_DIRECTORIES "${_tickgate_root}/include")
endif()

unset(_tickgate_lib)
unset(_tickgate_root)
