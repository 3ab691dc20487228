get_property(has_gpu GLOBAL PROPERTY DARKCONV_PLUGIN_HAS_GPU)
if(NOT has_gpu OR NOT TARGET darknet_alexeyab)
  darkconv_script_test(gpu sh -c "echo 'skipped: needs CUDA, and a DARKNET_ROOT built with GPU=1 LIBSO=1' && exit 77")
  return()
endif()

add_executable(test_gpu network.c twins.c ../cuda/device.c ../support/main.c) # Darknet's library has a main too
target_include_directories(test_gpu SYSTEM PRIVATE $<TARGET_PROPERTY:dc_cuda,INTERFACE_INCLUDE_DIRECTORIES>)
get_target_property(cuda_libs dc_cuda DARKCONV_LIBS)
# The plugin comes first, which has the effect of preloading it.
target_link_libraries(test_gpu PRIVATE -Wl,--no-as-needed darkconv-darknet darknet_alexeyab ${cuda_libs}
                      test_support ${CMAKE_DL_LIBS})
darkconv_script_test(gpu sh -c "ldd \"$0\" | grep 'libcuda.so.1 => not found' && exit 77 || exec \"$0\""
                     $<TARGET_FILE:test_gpu>)
set_tests_properties(gpu PROPERTIES RESOURCE_LOCK gpu)

# The guards need no card. Under the driver's name, the stand-in also satisfies Darknet's link to it.
add_custom_command(OUTPUT stubs.c DEPENDS darkconv-darknet WriteStubs.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DDARKNET=${DARKCONV_alexeyab_LIBRARY}
            -DPLUGIN=$<TARGET_FILE:darkconv-darknet> -DOUTPUT=stubs.c -P ${CMAKE_CURRENT_SOURCE_DIR}/WriteStubs.cmake)
add_library(cuda_stand_in MODULE stand_in.c stubs.c)
target_include_directories(cuda_stand_in SYSTEM PRIVATE $<TARGET_PROPERTY:dc_cuda,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(cuda_stand_in PRIVATE -fvisibility=default -Wno-unused-parameter -Wno-missing-prototypes)
target_link_options(cuda_stand_in PRIVATE LINKER:-soname,libcuda.so.1)
find_package(Python3 COMPONENTS Interpreter)
darkconv_script_test(gpu_guards ${CMAKE_COMMAND} -E env HOST_LIBRARY=${DARKCONV_alexeyab_LIBRARY}
    PRELOAD=$<TARGET_FILE:cuda_stand_in> PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/stock
    ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/guards.py)
