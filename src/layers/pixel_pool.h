/* [maxpool] on channels-last maps, with the results of pool.h. */
#ifndef DC_LAYERS_PIXEL_POOL_H
#define DC_LAYERS_PIXEL_POOL_H

#include "layers/pool.h"
#include "simd/map.h"

#include <stdint.h>

/* A winner is a byte: its place in the window, in reading order. */
enum { DC_LARGEST_PIXEL_POOL = 15, DC_NO_PIXEL_WINNER = 255 };

/* The room that the passes need for an output of this shape. */
ptrdiff_t dc_pixel_maxpool_winner_floats(const dc_pool *pool, const dc_map *y);
ptrdiff_t dc_pixel_maxpool_scratch_floats(const dc_pool *pool, const dc_map *y);

/* `winners` is null for inference. */
void dc_pixel_maxpool_forward(const dc_pool *pool, const dc_map *x, const dc_map *y, uint8_t *winners, float *scratch);
void dc_pixel_maxpool_backward(const dc_pool *pool, const dc_map *dy, uint8_t *winners, const dc_map *dx, dc_write mode,
                               float *scratch);

/* The rest is for the kernels. */

typedef struct dc_pool_axis {
    int size, stride, pad_before;
} dc_pool_axis;

/* One pass of a rectangular window. In a backward pass the maps are the gradients. */
typedef struct dc_pool_pass {
    dc_pool_axis rows, columns;
    dc_map x, y;
    uint8_t *winners; /* [y's pixels, dc_winner_pitch()] */
    dc_write mode;    /* of the backward pass */
} dc_pool_pass;

static inline ptrdiff_t dc_winner_pitch(const dc_map *y) { return dc_round_up(y->channels, 16); }

/* Each takes a dc_pool_pass, and writes these rows, numbered through the batch: of y, or backwards of x. */
typedef struct dc_pixel_pool_kernels {
    void (*forward)(const void *pass, size_t first, size_t end);
    void (*backward)(const void *pass, size_t first, size_t end);
} dc_pixel_pool_kernels;

/* For the default instruction set. */
const dc_pixel_pool_kernels *dc_pixel_pools(void);

#endif
