# The top of a wheel's build: the Python sources get the library, its declarations, the command and any plugin.
cmake_minimum_required(VERSION 3.21)
project(darkconv_python LANGUAGES C)

find_package(Python REQUIRED COMPONENTS Interpreter)
add_subdirectory(.. darkconv EXCLUDE_FROM_ALL)

set(declarations ${PROJECT_BINARY_DIR}/_declarations.py)
add_custom_target(wheel_files ALL BYPRODUCTS ${declarations} VERBATIM
    COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/declare.py ${CMAKE_C_COMPILER} ${declarations})
install(FILES ${declarations} DESTINATION darkconv)

# The command looks for the plugin's files beside itself.
foreach(target darkconv_cli darkconv-darknet darkconv-hank darkconv-pjreddie)
  if(TARGET ${target})
    add_dependencies(wheel_files ${target})
    install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION darkconv/native)
  endif()
endforeach()
add_dependencies(wheel_files darkconv_shared)
install(PROGRAMS $<TARGET_FILE:darkconv_shared> DESTINATION darkconv/native RENAME libdarkconv.so)
