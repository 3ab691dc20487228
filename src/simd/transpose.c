#include "simd/transpose.h"

#include "base/integers.h"

#include <stdbool.h>

/* `count` whole squares along the rows of `from`, and so down the columns of `to`. */
DC_INLINE void whole_squares(const float *from, ptrdiff_t from_pitch, float *to, ptrdiff_t to_pitch, ptrdiff_t count,
                             bool adds) {
    for (; count > 0; count--, from += DC_LANES) {
        dc_vec v[DC_LANES];
        const float *row = from;
        DC_UNROLL
        for (int k = 0; k < DC_LANES; k++, row += from_pitch) {
            DC_ONE_POINTER(row);
            v[k] = dc_vload(row);
        }
        dc_vtranspose(v);
        DC_UNROLL
        for (int k = 0; k < DC_LANES; k++, to += to_pitch) {
            DC_ONE_POINTER(to);
            dc_vstore(to, adds ? v[k] + dc_vload(to) : v[k]);
        }
    }
}

/* The square whose corner is from(i, j), where either matrix ends within it. Inlined, it would slow the whole ones. */
__attribute__((noinline)) static void edge_square(const dc_matrix *from, const dc_matrix *to, ptrdiff_t i, ptrdiff_t j,
                                                  dc_write mode) {
    dc_vec v[DC_LANES];
    DC_UNROLL
    for (int k = 0; k < DC_LANES; k++)
        v[k] =
            i + k < from->rows ? dc_vload_first(from->data + (i + k) * from->pitch + j, from->columns - j) : dc_vzero();
    dc_vtranspose(v);
    ptrdiff_t count = to->columns - i;
    DC_UNROLL
    for (int k = 0; k < DC_LANES; k++) {
        if (j + k >= to->rows) break;
        float *row = to->data + (j + k) * to->pitch + i;
        dc_vstore_first(row, mode == DC_ACCUMULATE ? v[k] + dc_vload_first(row, count) : v[k], count);
    }
}

/* A few rows of `to` at a time, so that each of its cache lines is filled while it is in L1. */
void dc_transpose(dc_matrix from, dc_matrix to, dc_write mode) {
    enum { ROWS_AT_ONCE = 144 };
    ptrdiff_t whole_rows = dc_min(from.columns, to.rows) / DC_LANES * DC_LANES;
    for (ptrdiff_t first = 0; first < to.rows; first += ROWS_AT_ONCE)
        for (ptrdiff_t i = 0, end = dc_min(first + ROWS_AT_ONCE, to.rows); i < to.columns; i += DC_LANES) {
            bool is_whole = i + DC_LANES <= dc_min(from.rows, to.columns);
            ptrdiff_t count = is_whole ? dc_max(dc_min(end, whole_rows) - first, 0) / DC_LANES : 0;
            const float *source = from.data + i * from.pitch + first;
            float *target = to.data + first * to.pitch + i;
            if (mode == DC_ACCUMULATE)
                whole_squares(source, from.pitch, target, to.pitch, count, true);
            else
                whole_squares(source, from.pitch, target, to.pitch, count, false);
            for (ptrdiff_t j = first + count * DC_LANES; j < end; j += DC_LANES) edge_square(&from, &to, i, j, mode);
        }
}

const dc_transposer DC_ISA(dc_transposers) = dc_transpose;
