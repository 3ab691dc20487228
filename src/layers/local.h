/* A locally connected layer: a convolution with other weights at each output pixel.
 *
 *   x: [images, channels, height, width]      w: [out_height, out_width, filters, channels, size, size]
 *   y: [images, filters, out_height, out_width]      biases: [filters, out_height, out_width] */
#ifndef DC_LAYERS_LOCAL_H
#define DC_LAYERS_LOCAL_H

#include <stddef.h>

typedef struct dc_local {
    int images, channels, height, width, filters, out_height, out_width;
    int size, stride, padding; /* before the first row and column; there is as much after as the output needs */
} dc_local;

void dc_local_forward(const dc_local *shape, const float *x, const float *w, const float *biases, float *y);

/* Adds to all three gradients. Any may be null. */
void dc_local_backward(const dc_local *shape, const float *x, const float *w, const float *dy, float *dx, float *dw,
                       float *dbiases);

#endif
