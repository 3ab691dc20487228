add_library(layers_random STATIC random.c)
target_link_libraries(layers_random PUBLIC test_support)

# The kernels, on each instruction set; one that the CPU lacks is skipped.
get_target_property(kernels dc_layers DARKCONV_OBJECTS)
add_executable(test_layer_kernels test_kernels.c pool_cases.c join_cases.c weight_cases.c head_cases.c ${kernels})
target_link_libraries(test_layer_kernels PRIVATE layers_random OpenMP::OpenMP_C)
foreach(isa IN LISTS DARKCONV_ISAS)
  darkconv_script_test(layer_kernels_${isa} ${CMAKE_COMMAND} -E env DARKCONV_ISA=${isa} $<TARGET_FILE:test_layer_kernels>)
endforeach()

if(TARGET darknet_alexeyab)
  add_library(darknet_harness STATIC harness.c gradient_check.c random_network.c)
  # Linked ahead of Darknet, the plugin is in force just as when it is preloaded, and the sanitizers' runtime stays first.
  target_link_libraries(darknet_harness PUBLIC layers_random -Wl,--no-as-needed darkconv-darknet darknet_alexeyab
                        OpenMP::OpenMP_C)
endif()

# darknet_test(NAME SOURCES...): a Check program that runs in AlexeyAB's Darknet, through harness.h.
function(darknet_test name)
  if(TARGET darknet_harness)
    darkconv_test(${name} ${ARGN})
    target_link_libraries(test_${name} PRIVATE darknet_harness)
  else()
    darkconv_script_test(${name} sh -c "echo 'skipped: no libdarknet.so of alexeyab' && exit 77")
  endif()
endfunction()

darknet_test(layer_gradients test_gradients.c)
darknet_test(layer_outputs test_outputs.c)
if(NOT TARGET darknet_harness OR DARKCONV_alexeyab_IS_RECENT) # An older Darknet keeps its own losses.
  darknet_test(layer_heads test_heads.c)
endif()

if(TARGET darknet_harness)
  darkconv_script_test(layer_gradients_heads test_layer_gradients)
  set_property(TEST layer_gradients_heads APPEND PROPERTY ENVIRONMENT DARKCONV_OUTPUTS=heads)
  add_executable(compare_builds compare_builds.c)
  target_link_libraries(compare_builds PRIVATE darknet_harness)
  darkconv_script_test(layer_yolov4 ${CMAKE_CURRENT_SOURCE_DIR}/compare_builds.sh $<TARGET_FILE:compare_builds> yolov4.cfg 160)
endif()
