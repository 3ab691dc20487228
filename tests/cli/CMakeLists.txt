find_package(Python3 REQUIRED COMPONENTS Interpreter)
darkconv_script_test(cli_commands ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/cfg_commands.py)
darkconv_script_test(cli_against_darknet ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/against_darknet.py)
