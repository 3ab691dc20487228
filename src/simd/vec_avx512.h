/* AVX-512. See vec.h. */
#include <immintrin.h>

#define DC_LANES 16
#define DC_REGISTERS 32
#define DC_ISA(name) name##_avx512

typedef float dc_vec __attribute__((vector_size(64)));
typedef __mmask16 dc_mask;

DC_INLINE dc_vec dc_vsplat(float x) { return _mm512_set1_ps(x); }
DC_INLINE dc_vec dc_vload(const float *p) { return _mm512_loadu_ps(p); }
DC_INLINE void dc_vstore(float *p, dc_vec v) { _mm512_storeu_ps(p, v); }
DC_INLINE dc_mask dc_vmask(unsigned bits) { return (dc_mask)bits; }
DC_INLINE dc_vec dc_vload_masked(const float *p, dc_mask m) { return _mm512_maskz_loadu_ps(m, p); }
DC_INLINE void dc_vstore_masked(float *p, dc_mask m, dc_vec v) { _mm512_mask_storeu_ps(p, m, v); }
DC_INLINE dc_vec dc_vkeep(dc_mask m, dc_vec v) { return _mm512_maskz_mov_ps(m, v); }
DC_INLINE dc_vec dc_vif_less(dc_vec a, dc_vec b, dc_vec x, dc_vec y) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), y, x);
}
DC_INLINE dc_vec dc_vmin(dc_vec a, dc_vec b) { return _mm512_min_ps(a, b); }
DC_INLINE dc_vec dc_vmax(dc_vec a, dc_vec b) { return _mm512_max_ps(a, b); }
DC_INLINE dc_vec dc_vfloor(dc_vec v) { return _mm512_floor_ps(v); }
DC_INLINE float dc_vsum(dc_vec v) { return _mm512_reduce_add_ps(v); }

DC_INLINE void dc_vunzip(dc_vec a, dc_vec b, dc_vec out[2]) {
    out[0] = _mm512_permutex2var_ps(a, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), b);
    out[1] = _mm512_permutex2var_ps(a, _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31), b);
}

DC_INLINE void dc_vzip(dc_vec even, dc_vec odd, dc_vec out[2]) {
    __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    out[0] = _mm512_permutex2var_ps(even, low, odd);
    out[1] = _mm512_permutex2var_ps(even, _mm512_add_epi32(low, _mm512_set1_epi32(8)), odd);
}

/* Transposes 4x4 squares within the 128-bit quarters, then the quarters themselves. */
DC_INLINE void dc_vtranspose(dc_vec v[DC_LANES]) {
    dc_vec q[DC_LANES];
    DC_UNROLL
    for (int i = 0; i < DC_LANES; i += 4) {
        dc_vec a = _mm512_unpacklo_ps(v[i], v[i + 1]), b = _mm512_unpacklo_ps(v[i + 2], v[i + 3]);
        dc_vec c = _mm512_unpackhi_ps(v[i], v[i + 1]), d = _mm512_unpackhi_ps(v[i + 2], v[i + 3]);
        q[i] = _mm512_shuffle_ps(a, b, 0x44), q[i + 1] = _mm512_shuffle_ps(a, b, 0xee);
        q[i + 2] = _mm512_shuffle_ps(c, d, 0x44), q[i + 3] = _mm512_shuffle_ps(c, d, 0xee);
    }
    DC_UNROLL
    for (int i = 0; i < 4; i++) {
        dc_vec a = _mm512_shuffle_f32x4(q[i], q[i + 4], 0x88), b = _mm512_shuffle_f32x4(q[i + 8], q[i + 12], 0x88);
        dc_vec c = _mm512_shuffle_f32x4(q[i], q[i + 4], 0xdd), d = _mm512_shuffle_f32x4(q[i + 8], q[i + 12], 0xdd);
        v[i] = _mm512_shuffle_f32x4(a, b, 0x88), v[i + 8] = _mm512_shuffle_f32x4(a, b, 0xdd);
        v[i + 4] = _mm512_shuffle_f32x4(c, d, 0x88), v[i + 12] = _mm512_shuffle_f32x4(c, d, 0xdd);
    }
}
