/* AVX2 with FMA. See vec.h. */
#include <immintrin.h>

#define DC_LANES 8
#define DC_REGISTERS 16
#define DC_ISA(name) name##_avx2

typedef float dc_vec __attribute__((vector_size(32)));
typedef __m256i dc_mask; /* only each lane's top bit counts */

DC_INLINE dc_vec dc_vsplat(float x) { return _mm256_set1_ps(x); }
DC_INLINE dc_vec dc_vload(const float *p) { return _mm256_loadu_ps(p); }
DC_INLINE void dc_vstore(float *p, dc_vec v) { _mm256_storeu_ps(p, v); }
DC_INLINE dc_mask dc_vmask(unsigned bits) {
    return _mm256_sllv_epi32(_mm256_set1_epi32((int)bits), _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
}
DC_INLINE dc_vec dc_vload_masked(const float *p, dc_mask m) { return _mm256_maskload_ps(p, m); }
DC_INLINE void dc_vstore_masked(float *p, dc_mask m, dc_vec v) { _mm256_maskstore_ps(p, m, v); }
DC_INLINE dc_vec dc_vkeep(dc_mask m, dc_vec v) {
    return _mm256_blendv_ps(_mm256_setzero_ps(), v, _mm256_castsi256_ps(m));
}
DC_INLINE dc_vec dc_vif_less(dc_vec a, dc_vec b, dc_vec x, dc_vec y) {
    return _mm256_blendv_ps(y, x, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}
DC_INLINE dc_vec dc_vmin(dc_vec a, dc_vec b) { return _mm256_min_ps(a, b); }
DC_INLINE dc_vec dc_vmax(dc_vec a, dc_vec b) { return _mm256_max_ps(a, b); }
DC_INLINE dc_vec dc_vfloor(dc_vec v) { return _mm256_floor_ps(v); }

DC_INLINE float dc_vsum(dc_vec v) {
    __m128 s = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    s += _mm_movehl_ps(s, s);
    return s[0] + s[1];
}

DC_INLINE void dc_vunzip(dc_vec a, dc_vec b, dc_vec out[2]) {
    dc_vec low = _mm256_permute2f128_ps(a, b, 0x20), high = _mm256_permute2f128_ps(a, b, 0x31);
    out[0] = _mm256_shuffle_ps(low, high, 0x88), out[1] = _mm256_shuffle_ps(low, high, 0xdd);
}

DC_INLINE void dc_vzip(dc_vec even, dc_vec odd, dc_vec out[2]) {
    dc_vec low = _mm256_unpacklo_ps(even, odd), high = _mm256_unpackhi_ps(even, odd);
    out[0] = _mm256_permute2f128_ps(low, high, 0x20), out[1] = _mm256_permute2f128_ps(low, high, 0x31);
}

/* Transposes 4x4 squares within the 128-bit halves, then the halves themselves. */
DC_INLINE void dc_vtranspose(dc_vec v[DC_LANES]) {
    dc_vec q[DC_LANES];
    DC_UNROLL
    for (int i = 0; i < DC_LANES; i += 4) {
        dc_vec a = _mm256_unpacklo_ps(v[i], v[i + 1]), b = _mm256_unpacklo_ps(v[i + 2], v[i + 3]);
        dc_vec c = _mm256_unpackhi_ps(v[i], v[i + 1]), d = _mm256_unpackhi_ps(v[i + 2], v[i + 3]);
        q[i] = _mm256_shuffle_ps(a, b, 0x44), q[i + 1] = _mm256_shuffle_ps(a, b, 0xee);
        q[i + 2] = _mm256_shuffle_ps(c, d, 0x44), q[i + 3] = _mm256_shuffle_ps(c, d, 0xee);
    }
    DC_UNROLL
    for (int i = 0; i < 4; i++) {
        v[i] = _mm256_permute2f128_ps(q[i], q[i + 4], 0x20);
        v[i + 4] = _mm256_permute2f128_ps(q[i], q[i + 4], 0x31);
    }
}
