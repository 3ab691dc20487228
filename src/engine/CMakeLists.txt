darkconv_component(dc_engine SOURCES convolution/backward.c convolution/forward.c convolution/plan.c
    gradients.c memory.c moves.c plan.c routes.c run.c steps.c)
target_compile_options(dc_engine PRIVATE -fno-math-errno)
add_subdirectory(ops)
add_subdirectory(api)
