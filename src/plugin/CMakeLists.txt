include(GNUInstallDirs)
find_package(Darknet MODULE)
set(install_dir ${CMAKE_INSTALL_LIBDIR}/darkconv)

# What the commands and the tests need to know.
foreach(host alexeyab hank pjreddie)
  foreach(fact ROOT INCLUDE_DIR LIBRARY IS_RECENT)
    set(DARKCONV_${host}_${fact} "${Darknet_${host}_${fact}}" CACHE INTERNAL "")
  endforeach()
endforeach()

include(ListFields.cmake)
add_subdirectory(adapter)
add_subdirectory(demo)

set(shared_sources advice.c checks.c files.c plugin.c probes.c saving.c settings.c)
list(TRANSFORM shared_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

# darkconv_host(HOST SOURCES...): the interface library dc_HOST, which holds the sources of that host's plugin.
function(darkconv_host host)
  add_library(dc_${host} INTERFACE)
  target_include_directories(dc_${host} SYSTEM INTERFACE ${Darknet_${host}_INCLUDE_DIR})
  target_compile_definitions(dc_${host} INTERFACE DC_HOST_HEADER="${Darknet_${host}_INCLUDE_DIR}/darknet.h")
  darkconv_list_fields(${CMAKE_CURRENT_BINARY_DIR}/${host}/darknet_fields.h ${Darknet_${host}_INCLUDE_DIR}/darknet.h)
  target_include_directories(dc_${host} INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/${host})
  list(TRANSFORM ARGN PREPEND ${host}/)
  target_sources(dc_${host} INTERFACE ${shared_sources} weights.c ${ARGN})
endfunction()

# darkconv_preload_library(NAME HOST LIBS...): libNAME.so. It links no Darknet, and takes only what it needs of ours.
function(darkconv_preload_library name host)
  add_library(${name} SHARED ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/preload.c)
  target_compile_definitions(${name} PRIVATE DC_PRELOAD)
  target_link_libraries(${name} PRIVATE dc_${host} dc_plugin_core ${ARGN} m ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,defs LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  install(TARGETS ${name} DESTINATION ${install_dir})
endfunction()

# darkconv_plugin_part(NAME SOURCES ... [OBJECTS ...] [LIBS ...]): a folder's share of the plugin for AlexeyAB's
# Darknet; it defines DC_PART_NAME. OBJECTS are object libraries, other than those of
# darkconv_component(). LIBS are library files or -l flags.
function(darkconv_plugin_part name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;OBJECTS;LIBS")
  target_sources(dc_alexeyab INTERFACE ${arg_SOURCES})
  target_compile_definitions(dc_alexeyab INTERFACE DC_PART_${name})
  foreach(library IN LISTS arg_OBJECTS)
    set_property(GLOBAL APPEND PROPERTY DARKCONV_OBJECTS $<TARGET_OBJECTS:${library}>)
  endforeach()
  set_property(GLOBAL APPEND PROPERTY DARKCONV_PLUGIN_LIBS ${arg_LIBS})
endfunction()

if(Darknet_alexeyab_ROOT)
  darkconv_host(alexeyab host.c lifecycle.c loading.c verify.c)
  foreach(part gpu loader run)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
      add_subdirectory(${part})
    endif()
  endforeach()
endif()

get_property(objects GLOBAL PROPERTY DARKCONV_OBJECTS)
get_property(libs GLOBAL PROPERTY DARKCONV_PLUGIN_LIBS)
add_library(dc_plugin_core STATIC EXCLUDE_FROM_ALL ${objects})
set_target_properties(dc_plugin_core PROPERTIES LINKER_LANGUAGE C)

if(Darknet_pjreddie_ROOT)
  darkconv_host(pjreddie host.c loading.c)
  darkconv_preload_library(darkconv-pjreddie pjreddie ${libs})
endif()

if(Darknet_hank_ROOT)
  add_subdirectory(hank)
endif()

set(main_plugin ${PROJECT_BINARY_DIR}/libdarkconv-darknet.so)
if(IS_SYMLINK ${main_plugin})
  file(REMOVE ${main_plugin})
endif()
if(NOT Darknet_alexeyab_ROOT)
  if(Darknet_GIVEN) # The plugin for DARKNET_ROOT always has the one name.
    file(CREATE_LINK libdarkconv-${Darknet_GIVEN}.so ${main_plugin} SYMBOLIC)
  endif()
  return()
endif()

darkconv_preload_library(darkconv-darknet alexeyab ${libs})

# The link-time route: an archive, its list of hooks, and one file for each of Darknet's two builds.
add_library(darkconv-darknet-link STATIC link.c ${objects})
target_link_libraries(darkconv-darknet-link PRIVATE dc_alexeyab)
set_target_properties(darkconv-darknet-link PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(stem ${PROJECT_BINARY_DIR}/darkconv-darknet)
add_custom_command(TARGET darkconv-darknet-link POST_BUILD BYPRODUCTS ${stem}.wrap VERBATIM
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DARCHIVE=$<TARGET_FILE:darkconv-darknet-link> -DOUTPUT=${stem}.wrap
            -P ${CMAKE_CURRENT_SOURCE_DIR}/link/ListHooks.cmake)
if(DARKCONV_SANITIZE)
  list(APPEND libs -fsanitize=address,undefined)
endif()
list(JOIN libs " " link_flags)
string(STRIP "${link_flags} -lm" link_flags)
configure_file(link/darkconv-darknet.mk.in ${stem}.mk @ONLY)
configure_file(link/darkconv-darknet.cmake.in ${stem}.cmake @ONLY)
install(TARGETS darkconv-darknet-link DESTINATION ${install_dir})
install(FILES ${stem}.wrap ${stem}.mk ${stem}.cmake DESTINATION ${install_dir})
