/* The register-tile kernel, where all the multiplications of the GEMM and Winograd algorithms happen. */
#ifndef DC_CONV_TILE_H
#define DC_CONV_TILE_H

#include "conv/ahead.h"
#include "conv/product.h"
#include "simd/vec.h"

/* The widest tile, in vectors. It has 6 rows, and narrower ones have 8. */
#define DC_TILE_VECTORS (DC_REGISTERS / 8)

/* For each point, c[rows, columns] (+)= a[rows, depth] b[depth, columns], prefetching the list on the way.
 * A's lines are its rows, or its depth if it is transposed. The lines of b and c are padded to whole vectors. */
#define dc_multiply DC_ISA(dc_multiply)
void dc_multiply(const dc_product *product, const ptrdiff_t size[DC_DIMENSIONS], const dc_view views[DC_OPERANDS],
                 dc_write mode, const dc_ahead *ahead);

#endif
