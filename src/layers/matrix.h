/* A connected layer's products, for when its weights are used too few times to repay the packing that a convolution
 * does. These read them where they are.
 *
 *   x: [images, inputs]      w: [outputs, inputs]      y: [images, outputs] */
#ifndef DC_LAYERS_MATRIX_H
#define DC_LAYERS_MATRIX_H

#include <darkconv/conv.h>

typedef struct dc_dense {
    size_t images, inputs, outputs;
} dc_dense;

void dc_dense_forward(dc_dense shape, const float *x, const float *w, const float *biases, float *y);
void dc_dense_backward_input(dc_dense shape, const float *dy, const float *w, float *dx, dc_write mode);

/* Adds to both. Either may be null. */
void dc_dense_backward_weights(dc_dense shape, const float *x, const float *dy, float *dw, float *dbiases);

#endif
