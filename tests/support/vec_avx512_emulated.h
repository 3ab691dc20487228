/* Stands in for simd/vec_avx512.h under DARKCONV_EMULATE_AVX512: the same 16 lanes and tiles on a CPU with only AVX2.
 * It tests what the kernels do with such vectors, and not that header's own intrinsics. See simd/vec.h. */
#include <math.h>
#include <string.h>

#define DC_LANES 16
#define DC_REGISTERS 32
#define DC_ISA(name) name##_avx512

typedef float dc_vec __attribute__((vector_size(64)));
typedef unsigned short dc_mask;

/* Out of line, or the unrolled kernels would take minutes to compile. */
#define DC_BY_LANE static __attribute__((noinline, unused))

DC_INLINE dc_vec dc_vsplat(float x) { return (dc_vec){x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x}; }
DC_INLINE dc_mask dc_vmask(unsigned bits) { return (dc_mask)bits; }

DC_INLINE dc_vec dc_vload(const float *p) {
    dc_vec v;
    memcpy(&v, p, sizeof v);
    return v;
}

DC_INLINE void dc_vstore(float *p, dc_vec v) { memcpy(p, &v, sizeof v); }

DC_BY_LANE dc_vec dc_vload_masked(const float *p, dc_mask m) {
    dc_vec v = {0};
    for (int i = 0; i < DC_LANES; i++)
        if (m >> i & 1) v[i] = p[i];
    return v;
}

DC_BY_LANE void dc_vstore_masked(float *p, dc_mask m, dc_vec v) {
    for (int i = 0; i < DC_LANES; i++)
        if (m >> i & 1) p[i] = v[i];
}

DC_BY_LANE dc_vec dc_vkeep(dc_mask m, dc_vec v) { return dc_vload_masked((const float *)&v, m); }

DC_BY_LANE dc_vec dc_vif_less(dc_vec a, dc_vec b, dc_vec x, dc_vec y) {
    for (int i = 0; i < DC_LANES; i++)
        if (a[i] < b[i]) y[i] = x[i];
    return y;
}

DC_BY_LANE dc_vec dc_vmin(dc_vec a, dc_vec b) { return dc_vif_less(a, b, a, b); }
DC_BY_LANE dc_vec dc_vmax(dc_vec a, dc_vec b) { return dc_vif_less(b, a, a, b); }

DC_BY_LANE dc_vec dc_vfloor(dc_vec v) {
    for (int i = 0; i < DC_LANES; i++) v[i] = floorf(v[i]);
    return v;
}

DC_BY_LANE float dc_vsum(dc_vec v) {
    for (int half = DC_LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++) v[i] += v[i + half];
    return v[0];
}

DC_BY_LANE void dc_vunzip(dc_vec a, dc_vec b, dc_vec out[2]) {
    for (int i = 0; i < 2 * DC_LANES; i++) out[i % 2][i / 2] = i < DC_LANES ? a[i] : b[i - DC_LANES];
}

DC_BY_LANE void dc_vzip(dc_vec even, dc_vec odd, dc_vec out[2]) {
    for (int i = 0; i < 2 * DC_LANES; i++) out[i / DC_LANES][i % DC_LANES] = i % 2 ? odd[i / 2] : even[i / 2];
}

DC_BY_LANE void dc_vtranspose(dc_vec v[DC_LANES]) {
    for (int row = 0; row < DC_LANES; row++)
        for (int column = 0; column < row; column++) {
            float below = v[row][column];
            v[row][column] = v[column][row];
            v[column][row] = below;
        }
}
