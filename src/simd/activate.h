/* The loop that ends every forward pass. For sources that are compiled per instruction set. */
#ifndef DC_SIMD_ACTIVATE_H
#define DC_SIMD_ACTIVATE_H

#include "simd/vec.h"
#include <darkconv/block.h>

/* y = f(scale * z + shift) over `count` floats; y may be z. */
#define dc_activate_span DC_ISA(dc_activate_span)
void dc_activate_span(dc_activation activation, dc_vec scale, dc_vec shift, const float *z, float *y, ptrdiff_t count);

#endif
