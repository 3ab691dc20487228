darkconv_component(dc_conv
  SOURCES estimate.c geometry.c layout.c plan.c reference.c schedule.c scratch.c
  KERNELS direct.c gemm.c planes.c product.c squares.c tile.c winograd.c)
add_subdirectory(nhwc)
