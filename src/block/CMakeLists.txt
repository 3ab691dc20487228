darkconv_component(dc_block
  SOURCES activation.c block.c dispatch.c reference.c trial.c update.c
  KERNELS kernels.c)
