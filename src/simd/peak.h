/* The most arithmetic that a core can do. */
#ifndef DC_SIMD_PEAK_H
#define DC_SIMD_PEAK_H

/* Runs steps of nothing but independent multiply-adds, and returns the operations done. Each instruction set has one,
 * as dc_peak_loops. */
typedef double (*dc_peak_loop)(long steps);

#endif
