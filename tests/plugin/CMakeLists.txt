# Every suite runs in real Darknet, on each host that was found.
set(plugin_alexeyab darkconv-darknet)
set(plugin_pjreddie darkconv-pjreddie)
set(suites_alexeyab passes swap robustness loading options golden)
set(suites_pjreddie passes swap robustness loading)
find_package(Python3 COMPONENTS Interpreter)

foreach(host alexeyab pjreddie)
  if(NOT TARGET darknet_${host})
    darkconv_script_test(plugin_${host} sh -c "echo 'skipped: no libdarknet.so of ${host}' && exit 77")
    continue()
  endif()

  add_library(plugin_harness_${host} STATIC harness.c gradients.c)
  target_link_libraries(plugin_harness_${host} PUBLIC test_support darknet_${host} ${CMAKE_DL_LIBS})
  target_compile_definitions(plugin_harness_${host} PRIVATE DARKNET_LIBRARY="${DARKCONV_${host}_LIBRARY}")

  # Linked ahead of Darknet, the plugin's hooks are in force just as when it is preloaded.
  foreach(suite IN LISTS suites_${host})
    darkconv_test(plugin_${host}_${suite} ${suite}.c)
    target_link_options(test_plugin_${host}_${suite} PRIVATE LINKER:--no-as-needed)
    target_link_libraries(test_plugin_${host}_${suite} PRIVATE ${plugin_${host}} plugin_harness_${host} OpenMP::OpenMP_C)
  endforeach()

  # Blocks in glibc's per-thread cache count as in use, and would look like growth.
  set_property(TEST plugin_${host}_robustness APPEND PROPERTY ENVIRONMENT GLIBC_TUNABLES=glibc.malloc.tcache_count=0)

  # Here they are not: the plugin is opened later, for dc_darknet_attach() alone.
  darkconv_test(plugin_${host}_attach attach.c)
  target_link_libraries(test_plugin_${host}_attach PRIVATE plugin_harness_${host})
  target_compile_definitions(test_plugin_${host}_attach PRIVATE PLUGIN="$<TARGET_FILE:${plugin_${host}}>")
  add_dependencies(test_plugin_${host}_attach ${plugin_${host}})

  foreach(suite IN ITEMS attach passes swap robustness options golden)
    if(TARGET test_plugin_${host}_${suite})
      darkconv_script_test(plugin_${host}_${suite}_heads test_plugin_${host}_${suite})
      set_property(TEST plugin_${host}_${suite}_heads APPEND PROPERTY ENVIRONMENT DARKCONV_OUTPUTS=heads
                   GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
    endif()
  endforeach()

  darkconv_script_test(plugin_${host}_commands ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} HOST=${host}
      HOST_LIBRARY=${DARKCONV_${host}_LIBRARY} HOST_INCLUDE=${DARKCONV_${host}_INCLUDE_DIR}
      PLUGIN=$<TARGET_FILE:${plugin_${host}}> PRELOAD=${DARKCONV_SANITIZER_RUNTIME}
      PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/stock ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/commands.py)
endforeach()

if(TARGET darkconv-hank AND DARKCONV_hank_LIBRARY)
  darkconv_script_test(plugin_hank ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} HOST_LIBRARY=${DARKCONV_hank_LIBRARY}
      PLUGIN=$<TARGET_FILE:darkconv-hank> PRELOAD=${DARKCONV_SANITIZER_RUNTIME}
      PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/stock ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/hank.py)
else()
  darkconv_script_test(plugin_hank sh -c "echo 'skipped: no libdarknet.so of hank-ai' && exit 77")
endif()
