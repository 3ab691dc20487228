# Each operation against plain loops, and against results of stock Darknet, on each instruction set.
darkconv_isa_test(ops test_ops.c trial.c joins.c rearranging.c weighted.c losses.c stock.c stock_cases.c)
target_link_libraries(test_ops PRIVATE layers_random)

if(TARGET darknet_alexeyab AND DARKCONV_alexeyab_IS_RECENT)
  add_executable(record_stock record_stock.c stock_cases.c ../layers/random.c)
  target_include_directories(record_stock PRIVATE ..)
  target_link_libraries(record_stock PRIVATE darknet_alexeyab m)
endif()
