# Compiler settings for everything in the project.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C) # Only for tests. The library must not link it: see thread_settings.c.

add_compile_definitions(_GNU_SOURCE DC_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wformat=2;-Wno-missing-field-initializers>")
add_compile_options($<$<COMPILE_LANGUAGE:C>:-fopenmp-simd>)
if(DARKCONV_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-Werror>)
endif()
if(DARKCONV_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=address,undefined;-fno-sanitize-recover=all;-O1;-g1>")
  add_link_options(-fsanitize=address,undefined)
endif()
