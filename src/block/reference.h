/* The layer as plain loops in double precision: the twin that the fast paths are checked against. */
#ifndef DC_BLOCK_REFERENCE_H
#define DC_BLOCK_REFERENCE_H

#include <darkconv/block.h>

/* Written apart from the kernels' formulas, so that it checks them. */
double dc_reference_activation(dc_activation activation, double z);
/* By central difference; wrong within 1e-6 of a kink. */
double dc_reference_slope(dc_activation activation, double z);

/* One training step's tensors. With null scales there is no batch norm, and mean, variance and dscales are unused. */
typedef struct dc_reference_block {
    dc_conv_shape shape;
    dc_activation activation;
    double *x, *weights, *biases, *scales;
    double *z, *mean, *variance, *y; /* the forward pass writes these */
    double *dy;
    double *dz, *dx, *dweights, *dbiases, *dscales; /* the backward pass overwrites these */
} dc_reference_block;

void dc_reference_block_forward(const dc_reference_block *b);
/* What the activation is given at one element of z, by the statistics in mean and variance. */
double dc_reference_preactivation(const dc_reference_block *b, size_t filter, double z);
void dc_reference_block_backward(const dc_reference_block *b);

#endif
