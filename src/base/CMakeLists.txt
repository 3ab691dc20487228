darkconv_component(dc_base SOURCES atomic_file.c base.c parallel.c random.c text.c LIBS OpenMP::OpenMP_C)
