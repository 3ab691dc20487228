# Only a CUDA build of Darknet gets this part, so that the plugin for any other needs no CUDA libraries to load.
if(NOT TARGET dc_cuda)
  return()
endif()
set(uses_cuda "")
foreach(binary ${Darknet_alexeyab_LIBRARY} ${Darknet_alexeyab_ROOT}/darknet)
  if(NOT uses_cuda AND EXISTS ${binary})
    file(STRINGS ${binary} uses_cuda REGEX "^libcudart|^cudaMalloc$" LIMIT_COUNT 1)
  endif()
endforeach()
if(NOT uses_cuda)
  message(STATUS "CUDA back end: left out of the plugin, because ${Darknet_alexeyab_ROOT} holds no GPU build")
  return()
endif()

if(NOT Darknet_alexeyab_IS_RECENT)
  message(STATUS "CUDA back end: left out of the plugin, because ${Darknet_alexeyab_ROOT} is from before December 2020")
  return()
endif()

get_target_property(libs dc_cuda DARKCONV_LIBS)
darkconv_plugin_part(gpu SOURCES attach.c card.c connected.c convolution.c deltas.c layers.c memory.c yolo.c
                     OBJECTS dc_cuda LIBS ${libs})
target_include_directories(dc_alexeyab SYSTEM INTERFACE $<TARGET_PROPERTY:dc_cuda,INTERFACE_INCLUDE_DIRECTORIES>)
set_property(GLOBAL PROPERTY DARKCONV_PLUGIN_HAS_GPU ON)

# CUDA objects would make CMake link with nvcc, which is enabled only in their own folder. An installed plugin finds the
# same CUDA libraries as the built one.
cmake_language(DEFER DIRECTORY .. CALL set_target_properties darkconv-darknet darkconv-darknet-link
               PROPERTIES LINKER_LANGUAGE C INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
