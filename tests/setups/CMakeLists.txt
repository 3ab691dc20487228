darkconv_test(setups_readers readers.c)
target_link_libraries(test_setups_readers PRIVATE parser_fixture)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(name check_data edit_data advice hosts)
  darkconv_script_test(setups_${name} ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
endforeach()
