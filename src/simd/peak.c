#include "simd/peak.h"

#include "simd/vec.h"

enum { SUMS = 12 };

static double multiply_add(long steps) {
    dc_vec sums[SUMS], factor = dc_vsplat(0.5F);
    for (int i = 0; i < SUMS; i++) sums[i] = dc_vsplat((float)(steps + i));
    for (long step = 0; step < steps; step++) {
        DC_UNROLL
        for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * factor + factor;
    }
    for (int i = 1; i < SUMS; i++) sums[0] += sums[i];
    volatile float used = dc_vsum(sums[0]);
    (void)used;
    return 2.0 * SUMS * DC_LANES * (double)steps;
}

const dc_peak_loop DC_ISA(dc_peak_loops) = multiply_add;
