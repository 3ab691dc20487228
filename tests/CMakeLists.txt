if(CMAKE_CROSSCOMPILING)
  add_library(check_library STATIC neon/check_runner.c)
  target_compile_options(check_library PRIVATE -Wno-unused-parameter)
else()
  pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET GLOBAL check)
  add_library(check_library ALIAS PkgConfig::CHECK)
endif()

add_library(test_support STATIC support/folder.c support/main.c support/support.c)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC DC_SOURCE_DIR="${PROJECT_SOURCE_DIR}" DC_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC darkconv_static check_library m)

# What a program that is not built with the sanitizers must preload before any library that is.
set(DARKCONV_SANITIZER_RUNTIME "")
if(DARKCONV_SANITIZE)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                  OUTPUT_VARIABLE DARKCONV_SANITIZER_RUNTIME OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

# darkconv_script_test(NAME COMMAND...): a test that is any command. Exit status 77 reports it as skipped.
# One whose command names DARKCONV_PYTHON gets the label "pytorch".
function(darkconv_script_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200 ENVIRONMENT
      "DARKCONV_CORPUS=${DARKCONV_CORPUS};DARKNET_ROOT=${DARKNET_ROOT};DARKCONV_BUILD=${PROJECT_BINARY_DIR};OMP_WAIT_POLICY=passive")
  string(FIND "${ARGN}" "${DARKCONV_PYTHON}" position)
  if(DARKCONV_PYTHON AND position GREATER_EQUAL 0)
    set_tests_properties(${name} PROPERTIES LABELS pytorch)
  endif()
endfunction()

# darkconv_test(NAME SOURCES...): a Check program, test_NAME, whose sources define test_suite().
function(darkconv_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE test_support)
  darkconv_script_test(${name} test_${name})
endfunction()

add_executable(with_isa support/with_isa.c)
target_link_libraries(with_isa PRIVATE darkconv_static)

# darkconv_isa_script_test(NAME COMMAND...): tests NAME_scalar, NAME_avx2 and so on, which run the command with
# DARKCONV_ISA set. One that the CPU lacks is skipped. Name a target in the command as $<TARGET_FILE:target>.
function(darkconv_isa_script_test name)
  foreach(isa IN LISTS DARKCONV_ISAS)
    darkconv_script_test(${name}_${isa} with_isa ${isa} ${ARGN})
  endforeach()
endfunction()

# darkconv_isa_test(NAME SOURCES...): darkconv_test for numerical tests, which runs on each instruction set.
function(darkconv_isa_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE test_support)
  add_dependencies(test_${name} with_isa)
  darkconv_isa_script_test(${name} $<TARGET_FILE:test_${name}>)
endfunction()

if(DARKCONV_CORE_ONLY)
  foreach(folder conv block layers ops engine nhwc)
    add_subdirectory(${folder})
  endforeach()
else()
  file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(suite IN LISTS suites)
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endif()
