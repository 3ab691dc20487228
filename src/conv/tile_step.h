/* The heart of every matrix product here, in either layout. */
#ifndef DC_CONV_TILE_STEP_H
#define DC_CONV_TILE_STEP_H

#include "simd/vec.h"

/* sum[rows, vectors] += one column of a, whose values are `a_row` apart, times one row of b, of up to 4 vectors. */
DC_INLINE void dc_tile_step(int rows, int vectors, dc_vec *sum, const float *a, ptrdiff_t a_row, const float *b) {
    dc_vec line[4];
    DC_UNROLL
    for (int v = 0; v < vectors; v++) line[v] = dc_vload(b + v * DC_LANES);
    DC_UNROLL
    for (int r = 0; r < rows; r++) {
        dc_vec value = dc_vsplat(a[r * a_row]);
        DC_UNROLL
        for (int v = 0; v < vectors; v++) sum[r * vectors + v] += value * line[v];
    }
}

#endif
