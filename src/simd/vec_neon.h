/* NEON on AArch64. See vec.h. */
#include <arm_neon.h>

#define DC_LANES 4
#define DC_REGISTERS 32
#define DC_ISA(name) name##_neon

typedef float32x4_t dc_vec;
typedef unsigned dc_mask;

DC_INLINE dc_vec dc_vsplat(float x) { return vdupq_n_f32(x); }
DC_INLINE dc_vec dc_vload(const float *p) { return vld1q_f32(p); }
DC_INLINE void dc_vstore(float *p, dc_vec v) { vst1q_f32(p, v); }
DC_INLINE dc_mask dc_vmask(unsigned bits) { return bits & 15; }

DC_INLINE dc_vec dc_vload_masked(const float *p, dc_mask m) {
    if (m == 15) return vld1q_f32(p);
    return (dc_vec){m & 1 ? p[0] : 0, m & 2 ? p[1] : 0, m & 4 ? p[2] : 0, m & 8 ? p[3] : 0};
}

DC_INLINE void dc_vstore_masked(float *p, dc_mask m, dc_vec v) {
    for (int i = 0; i < DC_LANES; i++)
        if (m >> i & 1) p[i] = v[i];
}

DC_INLINE dc_vec dc_vkeep(dc_mask m, dc_vec v) {
    return vbslq_f32(vtstq_u32(vdupq_n_u32(m), (uint32x4_t){1, 2, 4, 8}), v, vdupq_n_f32(0));
}
DC_INLINE dc_vec dc_vif_less(dc_vec a, dc_vec b, dc_vec x, dc_vec y) { return vbslq_f32(vcltq_f32(a, b), x, y); }
DC_INLINE dc_vec dc_vmin(dc_vec a, dc_vec b) { return dc_vif_less(a, b, a, b); }
DC_INLINE dc_vec dc_vmax(dc_vec a, dc_vec b) { return dc_vif_less(b, a, a, b); }
DC_INLINE dc_vec dc_vfloor(dc_vec v) { return vrndmq_f32(v); }
DC_INLINE float dc_vsum(dc_vec v) { return vaddvq_f32(v); }
DC_INLINE void dc_vunzip(dc_vec a, dc_vec b, dc_vec out[2]) { out[0] = vuzp1q_f32(a, b), out[1] = vuzp2q_f32(a, b); }
DC_INLINE void dc_vzip(dc_vec even, dc_vec odd, dc_vec out[2]) {
    out[0] = vzip1q_f32(even, odd), out[1] = vzip2q_f32(even, odd);
}

DC_INLINE void dc_vtranspose(dc_vec v[DC_LANES]) {
    dc_vec a[2], b[2];
    dc_vzip(v[0], v[2], a), dc_vzip(v[1], v[3], b);
    dc_vzip(a[0], b[0], v), dc_vzip(a[1], b[1], v + 2);
}
