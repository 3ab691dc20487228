# Built whether or not there is a Darknet, and shared by every host's plugin.
add_library(dc_adapter OBJECT attach.c buffers.c conv_lstm.c crnn.c describe.c passes.c plans.c recurrent.c yolo.c)
target_compile_options(dc_adapter PRIVATE -fno-math-errno)
set_property(GLOBAL APPEND PROPERTY DARKCONV_OBJECTS $<TARGET_OBJECTS:dc_adapter>)
