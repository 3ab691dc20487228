/* Convolutions with one channel and one filter in each group. Packed weights are [tap, channel], and so are each
 * task's sums of the weight gradient. A pass walks the rows of one map, y or dx, and reads those of the other.
 *
 * 3x3 and 5x5 kernels that keep or halve the size go a block of pixels at a time, which loads each input once for all
 * the taps in a row. Any other goes a pixel at a time. */
#ifndef DC_CONV_NHWC_DEPTHWISE_H
#define DC_CONV_NHWC_DEPTHWISE_H

#include "conv/nhwc/nhwc.h"

enum { DC_MOST_BLOCK_TAPS = 5 };

static inline bool dc_depthwise_has_blocks(const dc_geometry *g) {
    ptrdiff_t size = g->x.taps;
    return dc_nhwc()->lanes > 1 && (size == 3 || size == 5) && g->y.taps == size && g->x.tap_step == 1 &&
           g->x.step <= 2 && g->y.origin == g->x.origin && g->x.origin == -(size / 2);
}

/* Room for the last rows of a map that is worked out as it is read, as many as the kernel is high. */
static inline ptrdiff_t dc_row_cache_floats(const dc_geometry *g, ptrdiff_t width) {
    return g->y.taps * dc_staggered(width * dc_pitch_for(g->groups) + DC_LINE_FLOATS);
}

/* One row of the walked map, and the rows of the other map that meet it. */
typedef struct dc_depthwise_row {
    const dc_nhwc_call *call;
    const dc_finish *finish; /* one that dc_finishes_in_registers(), or null */
    ptrdiff_t pixel;         /* the row's first */
    float *own;
    ptrdiff_t own_pitch, other_pitch, other_width, channels, tap_step;
    int count;
    const float *others[DC_MOST_BLOCK_TAPS];
    float *taps[DC_MOST_BLOCK_TAPS]; /* the first tap of the kernel's row that joins them */
} dc_depthwise_row;

#ifdef DC_VEC_HEADER
#include "simd/vec.h"
#define dc_depthwise_blocks DC_ISA(dc_depthwise_blocks)
void dc_depthwise_blocks(const dc_depthwise_row *row, ptrdiff_t width);
#endif

#endif
