# What works in stock Darknet works with the plugin, and no training run is lost.
find_package(Python3 COMPONENTS Interpreter)

add_library(stock_command_line MODULE command_line.c)
add_library(stock_no_chmod MODULE no_chmod.c)
foreach(module stock_command_line stock_no_chmod)
  target_compile_options(${module} PRIVATE -fvisibility=default)
endforeach()

# Only AlexeyAB's library holds a command line.
set(scripts_alexeyab library)
if(DARKCONV_alexeyab_IS_RECENT) # Older commands end in other ways, some of them in a crash.
  list(APPEND scripts_alexeyab training)
  file(STRINGS ${DARKCONV_alexeyab_INCLUDE_DIR}/darknet.h is_latest REGEX "IMPLICIT")
  if(is_latest)
    list(APPEND scripts_alexeyab sub_commands)
  endif()
endif()
set(scripts_pjreddie library launcher)
foreach(host alexeyab pjreddie)
  if(NOT TARGET darknet_${host})
    darkconv_script_test(stock_${host} sh -c "echo 'skipped: no libdarknet.so of ${host}' && exit 77")
    continue()
  endif()
  foreach(script IN LISTS scripts_${host})
    darkconv_script_test(stock_${host}_${script} ${CMAKE_COMMAND} -E env HOST=${host}
        HOST_LIBRARY=${DARKCONV_${host}_LIBRARY} PRELOAD=${DARKCONV_SANITIZER_RUNTIME}
        COMMAND_LINE=$<TARGET_FILE:stock_command_line> NO_CHMOD=$<TARGET_FILE:stock_no_chmod>
        ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py)
  endforeach()
endforeach()

darkconv_test(checkpoint checkpoint.c)
