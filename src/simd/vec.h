/* Vectors of floats, for sources that are compiled once per instruction set (and, with one lane, for CUDA).
 *
 * + - * / work on dc_vec, and between dc_vec and float. Each vec_ISA.h supplies the same names:
 *
 *   DC_LANES, DC_REGISTERS       lanes in a vector; vector registers
 *   DC_ISA(name)                 name with this instruction set's suffix
 *   dc_vsplat, dc_vload, dc_vstore             no alignment needed
 *   dc_vmask(bits)               selects lane i where bit i is set; higher bits are ignored
 *   dc_vload_masked, dc_vstore_masked          other lanes load as 0, and their memory is not touched
 *   dc_vkeep(mask, v)            v in the selected lanes, 0 in the others
 *   dc_vif_less(a, b, x, y)      a < b ? x : y
 *   dc_vmin(a, b), dc_vmax(a, b) b where either is NaN
 *   dc_vfloor, dc_vsum
 *   dc_vunzip(a, b, out)         out[0] = the even lanes of a then b, out[1] = the odd lanes
 *   dc_vzip(even, odd, out)      its inverse
 *   dc_vtranspose(v)             of a square of DC_LANES vectors, in place */
#ifndef DC_SIMD_VEC_H
#define DC_SIMD_VEC_H

#include <stddef.h>

#ifdef __CUDACC__
#define DC_INLINE static __device__ __forceinline__
#define DC_UNROLL _Pragma("unroll")
#else
#define DC_INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define DC_UNROLL _Pragma("clang loop unroll(full)")
#else
#define DC_UNROLL _Pragma("GCC unroll 32")
#endif
#endif

#ifdef DC_VEC_HEADER
#include DC_VEC_HEADER
#else
#include "simd/vec_scalar.h"
#endif

/* Bits for the lanes in [first, end); either bound may lie outside the vector. */
DC_INLINE unsigned dc_lane_bits(ptrdiff_t first, ptrdiff_t end) {
    first = first < 0 ? 0 : first > DC_LANES ? DC_LANES : first;
    end = end < 0 ? 0 : end > DC_LANES ? DC_LANES : end;
    return ((1U << end) - 1) & ~((1U << first) - 1);
}

/* In an unrolled loop, keeps a pointer as one register that moves on. The compiler would rather work out every step's
 * address beforehand, and runs out of registers for them. */
#define DC_ONE_POINTER(p) __asm__("" : "+r"(p))

/* Into L2. Any address will do. */
#define dc_vprefetch(p) __builtin_prefetch(p, 0, 2)

DC_INLINE dc_vec dc_vzero(void) { return dc_vsplat(0); }

/* The first `count` lanes; all of them if there are fewer. */
DC_INLINE dc_vec dc_vload_first(const float *p, ptrdiff_t count) {
    return count >= DC_LANES ? dc_vload(p) : dc_vload_masked(p, dc_vmask(dc_lane_bits(0, count)));
}

DC_INLINE void dc_vstore_first(float *p, dc_vec v, ptrdiff_t count) {
    if (count >= DC_LANES)
        dc_vstore(p, v);
    else
        dc_vstore_masked(p, dc_vmask(dc_lane_bits(0, count)), v);
}

/* For the channels of a channels-last map (map.h), of which `left` remain, counting its padding. Only a vector of 16
 * lanes can reach past that padding, by half. */
DC_INLINE dc_vec dc_vload_padded(const float *p, ptrdiff_t left) {
    return DC_LANES <= 8 ? dc_vload(p) : dc_vload_masked(p, dc_vmask(left > 8 ? 0xffff : 0xff));
}

DC_INLINE void dc_vstore_padded(float *p, dc_vec v, ptrdiff_t left) {
    if (DC_LANES <= 8)
        dc_vstore(p, v);
    else
        dc_vstore_masked(p, dc_vmask(left > 8 ? 0xffff : 0xff), v);
}

/* e^x with x held to [-87, 87], so that the result is a normal number; NaN stays NaN.
 * x = n ln 2 + r with |r| <= ln 2 / 2, and e^r is a minimax polynomial: relative error under 5e-7.
 * Inline, it makes swish 2.0 (AVX-512) and 2.2 (AVX2) times as fast as with SLEEF's expf, on Zen 5. */
DC_INLINE dc_vec dc_vexp(dc_vec x) {
    x = dc_vmax(dc_vsplat(-87), dc_vmin(dc_vsplat(87), x));
#if DC_LANES == 1
    return expf(x);
#else
    typedef unsigned bits __attribute__((vector_size(sizeof(dc_vec))));
    const float rounder = 0x1.8p23F + 127; /* adding it leaves n + 127, the exponent of 2^n, in the low bits */
    dc_vec biased = x * 1.44269504F + rounder, r = x - (biased - rounder) * 0.693147181F;
    dc_vec p = (((r * 0.00829028365F + 0.0418980981F) * r + 0.166676376F) * r + 0.499991483F) * r + 0.999999707F;
    return (p * r + 1.F) * (dc_vec)((bits)biased << 23);
#endif
}

#endif
