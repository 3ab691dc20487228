darkconv_isa_test(engine_graphs test_graphs.c random_cfg.c twin.c)

add_library(engine_fixture STATIC fixture.c)
target_link_libraries(engine_fixture PUBLIC test_support)
foreach(suite api corpus update)
  darkconv_test(engine_${suite} test_${suite}.c)
  target_link_libraries(test_engine_${suite} PRIVATE engine_fixture)
endforeach()

# The sanitizers make everything about six times slower.
target_compile_definitions(test_engine_graphs PRIVATE SEEDS=$<IF:$<BOOL:${DARKCONV_SANITIZE}>,24,60>)
target_compile_definitions(test_engine_corpus PRIVATE MOST_PARAMETERS=$<IF:$<BOOL:${DARKCONV_SANITIZE}>,1000000,20000000>)

foreach(host alexeyab pjreddie)
  if(DARKCONV_${host}_LIBRARY)
    darkconv_test(engine_stock_${host} test_stock.c)
    target_link_libraries(test_engine_stock_${host} PRIVATE engine_fixture ${CMAKE_DL_LIBS})
    target_compile_definitions(test_engine_stock_${host} PRIVATE DARKNET_LIBRARY="${DARKCONV_${host}_LIBRARY}")
    set_property(TEST engine_stock_${host} APPEND PROPERTY ENVIRONMENT ASAN_OPTIONS=detect_leaks=0) # stock leaks
  endif()
endforeach()

add_executable(example_network ${PROJECT_SOURCE_DIR}/examples/network.c)
target_link_libraries(example_network PRIVATE darkconv_shared)
darkconv_script_test(engine_example example_network ${PROJECT_SOURCE_DIR}/cfg/fashion-classify.cfg example.weights)
set_tests_properties(engine_example PROPERTIES PASS_REGULAR_EXPRESSION "step 20: loss 0\\.0.*first output: 0\\.[5-9]")
