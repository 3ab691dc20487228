/* Small additions to simd/vec.h for this folder's kernels. */
#ifndef DC_LAYERS_VECTORS_H
#define DC_LAYERS_VECTORS_H

#include "simd/vec.h"

#include <darkconv/conv.h>

/* Steps i through n values a vector at a time; `left` counts the values from i on. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares i and left */
#define DC_EACH_VECTOR(i, left, n)                                                                                     \
    for (ptrdiff_t i = 0, left = (ptrdiff_t)(n); left > 0; i += DC_LANES, left -= DC_LANES)
/* NOLINTEND(bugprone-macro-parentheses) */

DC_INLINE void dc_vwrite(float *p, dc_vec v, ptrdiff_t count, dc_write mode) {
    if (mode == DC_ACCUMULATE) v += dc_vload_first(p, count);
    dc_vstore_first(p, v, count);
}

#endif
