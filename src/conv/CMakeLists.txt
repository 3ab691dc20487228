darkconv_component(dc_conv SOURCES base.c LIBS OpenMP::OpenMP_C)
