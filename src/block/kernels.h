/* The layer's element-wise loops, compiled once per instruction set. */
#ifndef DC_BLOCK_KERNELS_H
#define DC_BLOCK_KERNELS_H

#include "conv/method.h"

/* Part of one channel: `rows` runs of `count` floats, `stride` apart, from `start` on. */
typedef struct dc_piece {
    ptrdiff_t start, rows, stride, count;
} dc_piece;

/* One channel's path from z to y = activation(scale * z + shift). */
typedef struct dc_channel {
    dc_activation activation;
    float scale, shift, mean;
} dc_channel;

typedef struct dc_sums {
    double first, second;
} dc_sums;

typedef struct dc_block_kernels {
    /* The mean, and the sum of squares about it. */
    dc_sums (*moments)(dc_piece piece, const float *z);
    void (*activate)(dc_piece piece, const dc_channel *channel, const float *z, float *y);
    /* dy *= the activation's slope. Returns the sums of the new dy and of dy * (z - mean). */
    dc_sums (*deactivate)(dc_piece piece, const dc_channel *channel, const float *z, float *dy);
    /* dy = scale * (dy - offset - slope * (z - mean)) */
    void (*denormalise)(dc_piece piece, const dc_channel *channel, float offset, float slope, const float *z,
                        float *dy);
    void (*sgd)(const dc_sgd *sgd, float *values, float *updates, ptrdiff_t count);
} dc_block_kernels;

const dc_block_kernels *dc_block_kernels_for(dc_isa isa);

/* A piece stays in L1, and is short enough to sum in float32. */
enum { DC_PIECE_FLOATS = 4096 };

/* Below this many floats, one thread finishes an element-wise pass before a team has started. */
enum { DC_THREADED_FLOATS = 1 << 14 };

/* Runs work over `count` floats, a piece at a time, on the default threads. */
void dc_each_piece(size_t count, dc_work *work, const void *context);
static inline dc_piece dc_nth_piece(size_t count, ptrdiff_t index) {
    ptrdiff_t start = index * DC_PIECE_FLOATS;
    return (dc_piece){.start = start, .rows = 1, .count = dc_min((ptrdiff_t)count - start, DC_PIECE_FLOATS)};
}

#endif
