find_package(Python3 COMPONENTS Interpreter)

darkconv_test(train_schedule test_schedule.c)
darkconv_script_test(train_commands ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/commands.py)
darkconv_script_test(train_resume ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/resume.py)
if(DARKCONV_alexeyab_LIBRARY AND DARKCONV_alexeyab_IS_RECENT)
  darkconv_script_test(train_alexeyab ${CMAKE_COMMAND} -E env HOST_LIBRARY=${DARKCONV_alexeyab_LIBRARY}
      PRELOAD=${DARKCONV_SANITIZER_RUNTIME} ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/against_stock.py)
endif()
