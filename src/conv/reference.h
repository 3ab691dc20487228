/* The convolution as plain loops in double precision: the twin that every fast path is checked against. */
#ifndef DC_CONV_REFERENCE_H
#define DC_CONV_REFERENCE_H

#include <darkconv/conv.h>

/* Overwrites the tensor that the pass computes (y, dx in x, or dw in w) from the other two. The shape must be valid. */
void dc_reference_conv(const dc_conv_shape *shape, dc_pass pass, double *x, double *w, double *y);

#endif
