# Chooses among the libraries of the bundle.

# Asks the compiler. Sets `target` to a Rust target or to "unknown", and `flags` to those that it was given.
function(_tickgate_probe here)
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    if(";${languages};" MATCHES ";C;")
        set(language C)
        set(source "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/tickgate-probe.c")
    elseif(";${languages};" MATCHES ";CXX;")
        set(language CXX)
        set(source "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/tickgate-probe.cpp")
    else()
        set(target unknown PARENT_SCOPE)
        set(flags "no C or C++ compiler" PARENT_SCOPE)
        return()
    endif()

    # A trial gets CMAKE_C_FLAGS by itself, but not what add_compile_options gave.
    get_directory_property(options COMPILE_OPTIONS)
    list(FILTER options INCLUDE REGEX "^(-m|--target=)[^<>]*$")
    configure_file("${here}/tickgate-probe.c" "${source}" COPYONLY)
    try_compile(_tickgate_compiled "${CMAKE_CURRENT_BINARY_DIR}" "${source}"
        COMPILE_DEFINITIONS ${options} OUTPUT_VARIABLE output)
    unset(_tickgate_compiled CACHE)

    if(output MATCHES "tickgate wants: ([a-z0-9_.-]+)")
        set(target "${CMAKE_MATCH_1}" PARENT_SCOPE)
    else()
        set(target unknown PARENT_SCOPE)
    endif()
    string(REPLACE ";" " " options "${options}")
    string(STRIP "${CMAKE_${language}_FLAGS} ${options}" options)
    set(flags "${CMAKE_${language}_COMPILER} with the flags \"${options}\"" PARENT_SCOPE)
endfunction()

# Sets `_tickgate_lib` to the library's folder, or `tickgate_NOT_FOUND_MESSAGE` to why there is none.
function(_tickgate_choose lib)
    set(targets @TARGETS@)
    if(TICKGATE_TARGET)
        set(target "${TICKGATE_TARGET}")
        set(flags "TICKGATE_TARGET")
    else()
        _tickgate_probe("${lib}/cmake/tickgate")
    endif()

    list(FIND targets "${target}" index)
    string(REPLACE ";" ", " targets "${targets}")
    if(NOT index EQUAL -1)
        set(_tickgate_lib "${lib}/${target}" PARENT_SCOPE)
        if(NOT tickgate_FIND_QUIETLY)
            message(STATUS "tickgate: using the library for ${target}")
        endif()
        return()
    elseif(target MATCHES "^unknown$")
        string(CONCAT why "This bundle has no library for ${flags}. It has ${targets}. "
            "If those flags do not name your CPU, put the ones that do in CMAKE_C_FLAGS or "
            "add_compile_options before find_package, or set TICKGATE_TARGET.")
    else()
        string(CONCAT why "This bundle has no library for ${target}, which ${flags} asks for. "
            "It has ${targets}. To build another from tickgate's source: "
            "cargo xtask dist c --target ${target}")
    endif()
    set(tickgate_NOT_FOUND_MESSAGE "${why}" PARENT_SCOPE)
endfunction()
