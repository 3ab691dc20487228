darkconv_component(dc_simd SOURCES isa.c KERNELS activate.c peak.c transpose.c)
