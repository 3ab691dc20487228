pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET GLOBAL check)

add_library(test_support STATIC support/main.c support/support.c)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC DC_SOURCE_DIR="${PROJECT_SOURCE_DIR}" DC_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC darkconv_static PkgConfig::CHECK m)

# darkconv_script_test(NAME COMMAND...): a test that is any command. Exit status 77 reports it as skipped.
function(darkconv_script_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200 ENVIRONMENT
      "DARKCONV_CORPUS=${DARKCONV_CORPUS};DARKNET_ROOT=${DARKNET_ROOT};DARKCONV_BUILD=${PROJECT_BINARY_DIR};OMP_WAIT_POLICY=passive")
endfunction()

# darkconv_test(NAME SOURCES...): a Check program, test_NAME, whose sources define test_suite().
function(darkconv_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE test_support)
  darkconv_script_test(${name} test_${name})
endfunction()

if(DARKCONV_CORE_ONLY)
  add_subdirectory(conv)
  add_subdirectory(block)
else()
  file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(suite IN LISTS suites)
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endif()
