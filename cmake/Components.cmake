# How a folder adds its code to libdarkconv.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(DARKCONV_ISAS avx512 avx2 scalar)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(DARKCONV_ISAS neon scalar)
else()
  set(DARKCONV_ISAS scalar)
endif()
set(DARKCONV_FLAGS_avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
set(DARKCONV_FLAGS_avx2 -mavx2 -mfma)
foreach(isa IN LISTS DARKCONV_ISAS)
  set(DARKCONV_HEADER_${isa} simd/vec_${isa}.h)
endforeach()

option(DARKCONV_EMULATE_AVX512 "For tests: build the AVX-512 kernels from AVX2 instructions, slowly" OFF)
if(DARKCONV_EMULATE_AVX512)
  set(DARKCONV_FLAGS_avx512 ${DARKCONV_FLAGS_avx2} -Wno-psabi -O1)
  set(DARKCONV_HEADER_avx512 ${PROJECT_SOURCE_DIR}/tests/support/vec_avx512_emulated.h)
endif()

# darkconv_kernels(TARGET SOURCES...): compiles the sources once per instruction set and adds them to TARGET.
# They see that set's vectors through "simd/vec.h".
function(darkconv_kernels target)
  foreach(isa IN LISTS DARKCONV_ISAS)
    add_library(${target}_${isa} OBJECT ${ARGN})
    target_compile_definitions(${target}_${isa} PRIVATE DC_VEC_HEADER="${DARKCONV_HEADER_${isa}}")
    target_compile_options(${target}_${isa} PRIVATE ${DARKCONV_FLAGS_${isa}} -ffp-contract=fast -fno-math-errno)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_${isa}>)
    set_property(TARGET ${target} APPEND PROPERTY DARKCONV_OBJECTS $<TARGET_OBJECTS:${target}_${isa}>)
  endforeach()
endfunction()

# darkconv_component(NAME SOURCES ... [KERNELS ...] [LIBS ...]): one folder's share of libdarkconv.
function(darkconv_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;KERNELS;LIBS")
  add_library(${name} OBJECT ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBS})
  if(DARKCONV_EMULATE_AVX512 AND name STREQUAL dc_simd) # Its choice of instruction set finds AVX-512 where AVX2 is.
    target_compile_options(${name} PRIVATE [[-D__builtin_cpu_supports(feature)=__builtin_cpu_supports("avx2")]])
  endif()
  set_property(TARGET ${name} PROPERTY DARKCONV_OBJECTS $<TARGET_OBJECTS:${name}>)
  if(arg_KERNELS)
    darkconv_kernels(${name} ${arg_KERNELS})
  endif()
  get_target_property(objects ${name} DARKCONV_OBJECTS)
  set_property(GLOBAL APPEND PROPERTY DARKCONV_OBJECTS ${objects})
  set_property(GLOBAL APPEND PROPERTY DARKCONV_LIBS ${arg_LIBS})
endfunction()

# Makes darkconv_shared and darkconv_static from the components declared so far.
function(darkconv_libraries)
  get_property(objects GLOBAL PROPERTY DARKCONV_OBJECTS)
  get_property(libs GLOBAL PROPERTY DARKCONV_LIBS)
  foreach(kind shared static)
    string(TOUPPER ${kind} type)
    add_library(darkconv_${kind} ${type} ${objects})
    target_link_libraries(darkconv_${kind} PRIVATE ${libs} m)
    target_include_directories(darkconv_${kind} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    set_target_properties(darkconv_${kind} PROPERTIES OUTPUT_NAME darkconv LINKER_LANGUAGE C
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  endforeach()
  set_target_properties(darkconv_shared PROPERTIES SOVERSION 1) # raise it when a public struct changes
  target_link_options(darkconv_shared PRIVATE LINKER:-z,nodelete) # Idle workers are still in its code.
endfunction()
