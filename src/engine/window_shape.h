/* The convolution that a layer's window describes. */
#ifndef DC_ENGINE_WINDOW_SHAPE_H
#define DC_ENGINE_WINDOW_SHAPE_H

#include <darkconv/conv.h>
#include <darkconv/network.h>

/* An antialiased layer runs at stride 1, and leaves its stride to the blur. */
static inline dc_conv_shape dc_window_shape(const dc_window *window, int batch, dc_shape input, int filters) {
    return (dc_conv_shape){.batch = batch,
                           .channels = input.c,
                           .height = input.h,
                           .width = input.w,
                           .filters = filters,
                           .groups = window->groups,
                           .size_y = window->size,
                           .size_x = window->size,
                           .stride_y = window->antialiasing ? 1 : window->stride_h,
                           .stride_x = window->antialiasing ? 1 : window->stride_w,
                           .padding_y = window->pad_before,
                           .padding_x = window->pad_before,
                           .dilation = window->dilation};
}

#endif
