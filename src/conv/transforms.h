/* Winograd's transforms along one axis, for a kernel g of 3 taps and a tile of outputs y.
 *
 *   y  = OUTPUT(FILTER(g) * INPUT(d))                with * taken point by point
 *   dg = FILTER_BACK(OUTPUT_BACK(dy) * INPUT(d))     where each _BACK is the transpose
 *
 * A correlation is the transpose of a product of polynomials, and that is found by evaluating both at enough points.
 * So FILTER evaluates g at each point p and divides by Lagrange's denominator, INPUT applies the coefficients of
 * Lagrange's numerator to d, and OUTPUT gives y[i] = sum of p^i m[p]. The point at infinity takes the last tap. */
#ifndef DC_CONV_TRANSFORMS_H
#define DC_CONV_TRANSFORMS_H

#include "simd/vec.h"

/* X(name, function, tile, values in, values out) */
// clang-format off
#define DC_IMAGE_TRANSFORMS(X, tile)                                                                                   \
    X(input_##tile, input, tile, (tile) + 2, (tile) + 2)                                                               \
    X(output_back_##tile, output_back, tile, tile, (tile) + 2)
#define DC_RESULT_TRANSFORMS(X, tile) X(output_##tile, output, tile, (tile) + 2, tile)
#define DC_KERNEL_TRANSFORMS(X, tile)                                                                                  \
    X(filter_##tile, filter, tile, 3, (tile) + 2)                                                                      \
    X(filter_back_##tile, filter_back, tile, (tile) + 2, 3)
#define DC_STRIDE_1(X, list) list(X, 4) list(X, 5) list(X, 6)
#define DC_STRIDE_2(X, name, in, out) X(name, name, 4, in, out)

/* From pixels to points; from points to pixels; and between kernels and points. The last two give the
 * middle tap one point where the others repeat it four times. */
#define DC_EACH_IMAGE_TRANSFORM(X)                                                                                     \
    DC_STRIDE_1(X, DC_IMAGE_TRANSFORMS)                                                                                \
    DC_STRIDE_2(X, strided_input, 9, 9)                                                                                \
    DC_STRIDE_2(X, strided_output_back, 4, 9)                                                                          \
    DC_STRIDE_2(X, strided_gradient_input, 5, 9)
#define DC_EACH_RESULT_TRANSFORM(X)                                                                                    \
    DC_STRIDE_1(X, DC_RESULT_TRANSFORMS)                                                                               \
    DC_STRIDE_2(X, strided_output, 9, 4)                                                                               \
    DC_STRIDE_2(X, strided_gradient_output, 9, 8)
#define DC_EACH_KERNEL_TRANSFORM(X)                                                                                    \
    DC_STRIDE_1(X, DC_KERNEL_TRANSFORMS)                                                                               \
    DC_STRIDE_2(X, strided_filter, 3, 9)                                                                               \
    DC_STRIDE_2(X, strided_filter_back, 9, 3)                                                                          \
    X(distinct_filter, strided_filter, 1, 3, 6)                                                                        \
    X(distinct_filter_back, strided_filter_back, 1, 6, 3)
#define DC_EACH_TRANSFORM(X) DC_EACH_IMAGE_TRANSFORM(X) DC_EACH_RESULT_TRANSFORM(X) DC_EACH_KERNEL_TRANSFORM(X)
// clang-format on

/* ---- Stride 1: a tile of n outputs takes n + 2 points. They are 0 (if n is even), pairs +-p, and infinity, in that
 * order; the two of a pair share their even and odd parts. The tile is always a constant, so that the loops unroll and
 * the coefficients fold. ---- */

DC_INLINE int zeros_of(int tile) { return 1 - tile % 2; }
DC_INLINE int pairs_of(int tile) { return (tile + 1) / 2; }

/* The multiples of 1/16 that magnify rounding least: by 2.2, 3.1 and 4.5 along one axis. */
DC_INLINE float point(int tile, int pair) {
    static const float points[3][3] = {{0.625F, 1.5F}, {0.3125F, 0.875F, 1.75F}, {0.5F, 1, 2}};
    return points[tile - 4][pair];
}

DC_INLINE float power(float p, int exponent) {
    return (exponent & 1 ? p : 1) * (exponent & 2 ? p * p : 1) * (exponent & 4 ? p * p * p * p : 1);
}

/* Applies the product of (x^2 - p^2) over the pairs, but for `skipped`, to d[0], d[2], d[4], ... */
DC_INLINE dc_vec numerator(int tile, int skipped, const dc_vec *d) {
    float c[4] = {1}; /* highest power first */
    int degree = 0;
    DC_UNROLL
    for (int j = 0; j < pairs_of(tile); j++) {
        if (j == skipped) continue;
        float square = power(point(tile, j), 2);
        c[3] -= square * c[2], c[2] -= square * c[1], c[1] -= square * c[0], degree++;
    }
    dc_vec sum = d[2 * degree];
    DC_UNROLL
    for (int k = 1; k <= 3; k++)
        if (k <= degree) sum += c[k] * d[2 * (degree - k)];
    return sum;
}

/* One over the denominator of a pair, or of the point 0 if `pair` is negative. */
DC_INLINE float scale_of(int tile, int pair) {
    float p = pair < 0 ? 0 : point(tile, pair), product = pair < 0 ? 1 : 2 * power(p, 1 + zeros_of(tile));
    DC_UNROLL
    for (int j = 0; j < pairs_of(tile); j++)
        if (j != pair) product *= p * p - power(point(tile, j), 2);
    return 1 / product;
}

DC_INLINE void input(int tile, const dc_vec *d, dc_vec *m) {
    int z = zeros_of(tile);
    if (z) m[0] = numerator(tile, -1, d);
    DC_UNROLL
    for (int j = 0; j < pairs_of(tile); j++) {
        dc_vec low = numerator(tile, j, d + z), high = numerator(tile, j, d + z + 1);
        float p = point(tile, j);
        m[z + 2 * j] = high + p * low, m[z + 2 * j + 1] = z ? high - p * low : p * low - high;
    }
    m[tile + 1] = numerator(tile, -1, d + z);
}

/* Evaluates the polynomial v of `count` coefficients at each point, times the point's scale if `scaled`. */
DC_INLINE void evaluate(int tile, int count, int scaled, const dc_vec *v, dc_vec *m) {
    int z = zeros_of(tile);
    if (z) m[0] = scaled ? scale_of(tile, -1) * v[0] : v[0];
    DC_UNROLL
    for (int j = 0; j < pairs_of(tile); j++) {
        float p = point(tile, j), scale = scaled ? scale_of(tile, j) : 1;
        dc_vec part[2] = {scaled ? scale * v[0] : v[0], v[1]};
        DC_UNROLL
        for (int i = 2; i < count; i++) part[i % 2] += (i % 2 ? 1 : scale) * power(p, i - i % 2) * v[i];
        m[z + 2 * j] = part[0] + scale * p * part[1], m[z + 2 * j + 1] = part[0] - scale * p * part[1];
    }
    m[tile + 1] = v[count - 1];
}

/* The transpose of evaluate(). */
DC_INLINE void combine(int tile, int count, int scaled, const dc_vec *m, dc_vec *v) {
    int z = zeros_of(tile);
    DC_UNROLL
    for (int j = 0; j < pairs_of(tile); j++) {
        float p = point(tile, j), scale = scaled ? scale_of(tile, j) : 1;
        dc_vec part[2] = {m[z + 2 * j] + m[z + 2 * j + 1], m[z + 2 * j] - m[z + 2 * j + 1]};
        DC_UNROLL
        for (int i = 0; i < count; i++) {
            dc_vec term = scale * power(p, i) * part[i % 2];
            v[i] = j ? v[i] + term : term;
        }
    }
    if (z) v[0] += scaled ? scale_of(tile, -1) * m[0] : m[0];
    v[count - 1] += m[tile + 1];
}

DC_INLINE void filter(int tile, const dc_vec *g, dc_vec *m) { evaluate(tile, 3, 1, g, m); }
DC_INLINE void filter_back(int tile, const dc_vec *m, dc_vec *g) { combine(tile, 3, 1, m, g); }
DC_INLINE void output(int tile, const dc_vec *m, dc_vec *y) { combine(tile, tile, 0, m, y); }
DC_INLINE void output_back(int tile, const dc_vec *y, dc_vec *m) { evaluate(tile, tile, 0, y, m); }

/* ---- Stride 2, on tiles of 4. The outer taps meet only even pixels: a 2-tap correlation, on the points 0, +-1, 1/2
 * and infinity. With the middle tap's 4 plain products that makes 9 for 12. ---- */

/* The 2-tap correlation: 5 pixels, `step` apart, to points 0 to 4; and those points to 4 outputs, `step` apart. */
DC_INLINE void pair_input(const dc_vec *e, int step, dc_vec *m) {
    dc_vec e0 = e[0], e1 = e[step], e2 = e[2 * step], e3 = e[3 * step], e4 = e[4 * step], odd = e3 - e1;
    m[0] = odd + 0.5F * (e0 - e2);
    m[1] = e3 + 0.5F * (e2 - e1);
    m[2] = e3 - 1.5F * e2 + 0.5F * e1;
    m[3] = odd;
    m[4] = e4 - e2 - 0.5F * odd;
}

DC_INLINE void pair_output(const dc_vec *m, dc_vec *y, int step) {
    dc_vec sum = m[1] + m[2], gap = m[1] - m[2];
    y[0] = m[0] + sum + m[3];
    y[step] = gap + 0.5F * m[3];
    y[2 * step] = sum + 0.25F * m[3];
    y[3 * step] = m[4] + gap + 0.125F * m[3];
}

DC_INLINE void strided_input(int tile, const dc_vec *d, dc_vec *m) {
    pair_input(d, 2, m);
    DC_UNROLL
    for (int i = 0; i < tile; i++) m[5 + i] = d[2 * i + 1];
}

DC_INLINE void strided_filter(int tile, const dc_vec *g, dc_vec *m) {
    m[0] = g[0] + g[0];
    m[1] = g[0] + g[2];
    m[2] = (g[2] - g[0]) * (1.F / 3);
    m[3] = (g[0] + 0.5F * g[2]) * (-8.F / 3);
    m[4] = g[2];
    DC_UNROLL
    for (int i = 0; i < tile; i++) m[5 + i] = g[1];
}

DC_INLINE void strided_output(int tile, const dc_vec *m, dc_vec *y) {
    pair_output(m, y, 1);
    DC_UNROLL
    for (int i = 0; i < tile; i++) y[i] += m[5 + i];
}

DC_INLINE void strided_output_back(int tile, const dc_vec *y, dc_vec *m) {
    dc_vec even = y[0] + y[2], odd = y[1] + y[3];
    m[0] = y[0];
    m[1] = even + odd, m[2] = even - odd;
    m[3] = y[0] + 0.5F * y[1] + 0.25F * y[2] + 0.125F * y[3];
    m[4] = y[3];
    DC_UNROLL
    for (int i = 0; i < tile; i++) m[5 + i] = y[i];
}

DC_INLINE void strided_filter_back(int tile, const dc_vec *m, dc_vec *g) {
    g[0] = m[1] + 2.F * m[0] - 1.F / 3 * m[2] - 8.F / 3 * m[3];
    g[1] = m[5];
    DC_UNROLL
    for (int i = 1; i < tile; i++) g[1] += m[5 + i];
    g[2] = m[1] + m[4] + 1.F / 3 * m[2] - 4.F / 3 * m[3];
}

/* The input gradient at stride 2, with the kernel reversed: 5 values of dy give 8 of dx, which take turns between
 * the middle tap and the outer two. */
DC_INLINE void strided_gradient_input(int tile, const dc_vec *dy, dc_vec *m) {
    pair_input(dy, 1, m);
    DC_UNROLL
    for (int i = 0; i < tile; i++) m[5 + i] = dy[i];
}

DC_INLINE void strided_gradient_output(int tile, const dc_vec *m, dc_vec *dx) {
    pair_output(m, dx + 1, 2);
    DC_UNROLL
    for (int i = 0; i < tile; i++) dx[2 * i] = m[5 + i];
}

#endif
