if(NOT DARKCONV_SANITIZE)
  darkconv_script_test(neon ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/aarch64)
  set_tests_properties(neon PROPERTIES COST 1000) # The longest test starts first.
endif()
