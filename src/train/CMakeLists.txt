darkconv_component(dc_train SOURCES checkpoint.c)
