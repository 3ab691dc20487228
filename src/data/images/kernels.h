/* The loops over pixels, compiled once for each instruction set. */
#ifndef DC_DATA_IMAGES_KERNELS_H
#define DC_DATA_IMAGES_KERNELS_H

#include "data/images/resample.h"

#include <stdint.h>

typedef struct dc_pixel_kernels {
    /* dc_resample, for a view whose coordinates count the pixels that the image really has. */
    void (*resample)(const dc_view *view, dc_planes out, dc_rectangle part);
    /* out[i] = the sum over t < length of weights[t] * in[i + t * step] */
    void (*filter)(const float *in, ptrdiff_t step, const float *weights, int length, float *out, ptrdiff_t count);
    /* Adds the positive half of Gaussian noise, up to a value of 1. */
    void (*add_noise)(float *values, uint32_t count, float deviation, uint32_t seed);
} dc_pixel_kernels;

/* Those of dc_isa_default(). */
const dc_pixel_kernels *dc_pixel_kernels_in_use(void);

#endif
