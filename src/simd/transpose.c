#include "simd/transpose.h"

#include "base/integers.h"

#include <stdbool.h>

/* The square whose corner is from(i, j). */
DC_INLINE void square(bool whole, dc_matrix from, dc_matrix to, ptrdiff_t i, ptrdiff_t j, dc_write mode) {
    dc_vec v[DC_LANES];
    DC_UNROLL
    for (int k = 0; k < DC_LANES; k++) {
        bool inside = whole || i + k < from.rows;
        v[k] = inside ? dc_vload_first(from.data + (i + k) * from.pitch + j, whole ? DC_LANES : from.columns - j)
                      : dc_vzero();
    }
    dc_vtranspose(v);
    ptrdiff_t count = whole ? DC_LANES : to.columns - i;
    DC_UNROLL
    for (int k = 0; k < DC_LANES; k++) {
        if (!whole && j + k >= to.rows) break;
        float *row = to.data + (j + k) * to.pitch + i;
        dc_vstore_first(row, mode == DC_ACCUMULATE ? v[k] + dc_vload_first(row, count) : v[k], count);
    }
}

void dc_transpose(dc_matrix from, dc_matrix to, dc_write mode) {
    for (ptrdiff_t j = 0; j < to.rows; j += DC_LANES)
        for (ptrdiff_t i = 0; i < to.columns; i += DC_LANES) {
            if (i + DC_LANES <= dc_min(from.rows, to.columns) && j + DC_LANES <= dc_min(from.columns, to.rows))
                square(true, from, to, i, j, mode);
            else
                square(false, from, to, i, j, mode);
        }
}

const dc_transposer DC_ISA(dc_transposers) = dc_transpose;
