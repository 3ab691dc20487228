# Built here too, so that the compiler and the linter see it.
add_executable(check_kernels check_kernels.c)
target_link_libraries(check_kernels PRIVATE darkconv_static)
if(NOT DARKCONV_SANITIZE)
  darkconv_script_test(neon ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/aarch64)
endif()
