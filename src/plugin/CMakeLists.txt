if(NOT DARKNET_ROOT)
  return()
endif()

# What the plugin for AlexeyAB's Darknet is made of. It is compiled twice, once for each route.
add_library(dc_alexeyab INTERFACE)
target_include_directories(dc_alexeyab SYSTEM INTERFACE ${DARKNET_ROOT}/include)
target_sources(dc_alexeyab INTERFACE plugin.c
    alexeyab/activation.c alexeyab/attach.c alexeyab/convolution.c alexeyab/verify.c)

# darkconv_plugin_part(NAME SOURCES ... [OBJECTS ...] [LIBS ...]): a folder's share of it; they define dc_NAME_attach().
# OBJECTS are object libraries, other than those of darkconv_component(). LIBS are library files or -l flags.
function(darkconv_plugin_part name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;OBJECTS;LIBS")
  target_sources(dc_alexeyab INTERFACE ${arg_SOURCES})
  target_compile_definitions(dc_alexeyab INTERFACE DC_PART_${name})
  foreach(library IN LISTS arg_OBJECTS)
    set_property(GLOBAL APPEND PROPERTY DARKCONV_OBJECTS $<TARGET_OBJECTS:${library}>)
  endforeach()
  set_property(GLOBAL APPEND PROPERTY DARKCONV_PLUGIN_LIBS ${arg_LIBS})
endfunction()

foreach(part layers gpu)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

get_property(objects GLOBAL PROPERTY DARKCONV_OBJECTS)
get_property(libs GLOBAL PROPERTY DARKCONV_PLUGIN_LIBS)
add_library(dc_plugin_core STATIC ${objects})
set_target_properties(dc_plugin_core PROPERTIES LINKER_LANGUAGE C)

add_library(darkconv-darknet SHARED preload.c)
target_compile_definitions(darkconv-darknet PRIVATE DC_PRELOAD)
target_link_libraries(darkconv-darknet PRIVATE dc_alexeyab dc_plugin_core ${libs} OpenMP::OpenMP_C m ${CMAKE_DL_LIBS})
target_link_options(darkconv-darknet PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,defs)
set_target_properties(darkconv-darknet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_library(darkconv-darknet-link STATIC ${objects})
target_link_libraries(darkconv-darknet-link PRIVATE dc_alexeyab OpenMP::OpenMP_C)
set_target_properties(darkconv-darknet-link PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
