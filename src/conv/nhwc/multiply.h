/* The register-tile kernel: one panel of a product. */
#ifndef DC_CONV_NHWC_MULTIPLY_H
#define DC_CONV_NHWC_MULTIPLY_H

#include "conv/nhwc/product.h"
#include "simd/vec.h"

/* Memory that will be needed soon: runs of cache lines, of which a few are asked for before each register tile. */
typedef struct dc_prefetcher {
    const float *next;
    ptrdiff_t left;           /* lines in the present run */
    ptrdiff_t runs, run, gap; /* further runs, their lines, and the floats between them */
    ptrdiff_t per_tile;
} dc_prefetcher;

/* Spreads `runs` runs of `floats`, which start `pitch` apart, over this many register tiles. */
static inline dc_prefetcher dc_prefetcher_for(const float *first, ptrdiff_t runs, ptrdiff_t floats, ptrdiff_t pitch,
                                              ptrdiff_t tiles) {
    ptrdiff_t run = dc_ceil_div(floats, DC_LINE_FLOATS) + (runs > 1);
    return (dc_prefetcher){.next = first,
                           .left = run,
                           .runs = runs - 1,
                           .run = run,
                           .gap = pitch - run * DC_LINE_FLOATS,
                           .per_tile = dc_ceil_div(run * runs, tiles)};
}

/* c[rows, columns] (+)= a[rows, depth] b[depth, columns]. One of a's two steps is 1. */
typedef struct dc_panel_product {
    const float *a, *b;
    float *c;
    ptrdiff_t a_row, a_depth, b_row, c_row;
    ptrdiff_t rows, depth, columns; /* the columns are a multiple of DC_CHANNEL_STEP, or of the lanes if fewer */
    dc_write mode;
    const dc_finish *finish;  /* one that dc_finishes_in_registers(), or null */
    ptrdiff_t pixel, channel; /* of c's first value, for the finish */
    dc_prefetcher *prefetcher;
} dc_panel_product;

#define dc_multiply_panel DC_ISA(dc_multiply_panel)
void dc_multiply_panel(const dc_panel_product *product);

#endif
