darkconv_component(dc_nhwc
  SOURCES costs.c families.c product.c schedules.c
  KERNELS depthwise.c depthwise_blocks.c finish.c kernels.c multiply.c results.c tiles.c weight_gradient.c weights.c windows.c)
set_source_files_properties(finish.c PROPERTIES COMPILE_OPTIONS "$<$<C_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>") # interleaves its chains
