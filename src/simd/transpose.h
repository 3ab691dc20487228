/* Transposing a matrix of floats. */
#ifndef DC_SIMD_TRANSPOSE_H
#define DC_SIMD_TRANSPOSE_H

#include <darkconv/conv.h>

/* Value (i, j) is data[i * pitch + j]. */
typedef struct dc_matrix {
    float *data;
    ptrdiff_t rows, columns, pitch;
} dc_matrix;

/* to(j, i) = from(i, j), or adds that. All of `to` is written, with zeros for what `from` lacks. */
typedef void (*dc_transposer)(dc_matrix from, dc_matrix to, dc_write mode);

#ifdef DC_VEC_HEADER
#include "simd/vec.h"
#define dc_transpose DC_ISA(dc_transpose)
void dc_transpose(dc_matrix from, dc_matrix to, dc_write mode);
#endif

#endif
