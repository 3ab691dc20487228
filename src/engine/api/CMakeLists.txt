darkconv_component(dc_engine_api SOURCES ../update.c describe.c engine.c parameters.c starting_values.c weights_file.c)
target_compile_options(dc_engine_api PRIVATE -fno-math-errno) # lets Adam's square root be vectorised
