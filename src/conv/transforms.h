/* Winograd's transforms along one axis, for a kernel g of 3 taps and a tile of 4 outputs y.
 *
 *   y = OUTPUT(FILTER(g) * INPUT(d))         with * taken point by point
 *   dg = FILTER_BACK(OUTPUT_BACK(dy) * INPUT(d))     where each _BACK is the transpose
 *
 * A correlation is the transpose of a product of polynomials, and that is found by evaluating both at enough points.
 * So FILTER evaluates g at each point p and divides by Lagrange's denominator, INPUT applies the coefficients of
 * Lagrange's numerator to d, and OUTPUT gives y[i] = sum of p^i m[p].
 *
 * Stride 1 needs 6 points for 12 products. 0, +-5/8, +-3/2 and infinity round less than the usual whole numbers.
 * At stride 2 the outer taps meet only even pixels: a 2-tap correlation, on 0, +-1, 1/2 and infinity. With the middle
 * tap's 4 plain products that makes 9 for 12. */
#ifndef DC_CONV_TRANSFORMS_H
#define DC_CONV_TRANSFORMS_H

#include "simd/vec.h"

/* X(name, values in, values out) */
#define DC_EACH_TRANSFORM(X)                                                                                           \
    X(input_1, 6, 6)                                                                                                   \
    X(filter_1, 3, 6)                                                                                                  \
    X(output_1, 6, 4) X(output_back_1, 4, 6) X(filter_back_1, 6, 3) X(input_2, 9, 9) X(filter_2, 3, 9)                 \
        X(output_2, 9, 4) X(output_back_2, 4, 9) X(filter_back_2, 9, 3) X(gradient_input_2, 5, 9)                      \
            X(gradient_output_2, 9, 8)

#define A 0.625F
#define B 1.5F
#define OVER_0 (1 / (A * A * B * B))
#define OVER_A (1 / (2 * A * A * (A * A - B * B)))
#define OVER_B (1 / (2 * B * B * (B * B - A * A)))

DC_INLINE void input_1(const dc_vec *d, dc_vec *m) {
    dc_vec even_a = d[4] - B * B * d[2], odd_a = d[3] - B * B * d[1];
    dc_vec even_b = d[4] - A * A * d[2], odd_b = d[3] - A * A * d[1];
    m[0] = d[4] - (A * A + B * B) * d[2] + A * A * B * B * d[0];
    m[1] = even_a + A * odd_a, m[2] = even_a - A * odd_a;
    m[3] = even_b + B * odd_b, m[4] = even_b - B * odd_b;
    m[5] = d[5] - (A * A + B * B) * d[3] + A * A * B * B * d[1];
}

DC_INLINE void filter_1(const dc_vec *g, dc_vec *m) {
    dc_vec even_a = OVER_A * g[0] + OVER_A * A * A * g[2], even_b = OVER_B * g[0] + OVER_B * B * B * g[2];
    m[0] = OVER_0 * g[0];
    m[1] = even_a + OVER_A * A * g[1], m[2] = even_a - OVER_A * A * g[1];
    m[3] = even_b + OVER_B * B * g[1], m[4] = even_b - OVER_B * B * g[1];
    m[5] = g[2];
}

DC_INLINE void output_1(const dc_vec *m, dc_vec *y) {
    dc_vec sum_a = m[1] + m[2], gap_a = m[1] - m[2], sum_b = m[3] + m[4], gap_b = m[3] - m[4];
    y[0] = m[0] + sum_a + sum_b;
    y[1] = A * gap_a + B * gap_b;
    y[2] = A * A * sum_a + B * B * sum_b;
    y[3] = m[5] + A * A * A * gap_a + B * B * B * gap_b;
}

DC_INLINE void output_back_1(const dc_vec *y, dc_vec *m) {
    dc_vec even_a = y[0] + A * A * y[2], odd_a = y[1] + A * A * y[3];
    dc_vec even_b = y[0] + B * B * y[2], odd_b = y[1] + B * B * y[3];
    m[0] = y[0];
    m[1] = even_a + A * odd_a, m[2] = even_a - A * odd_a;
    m[3] = even_b + B * odd_b, m[4] = even_b - B * odd_b;
    m[5] = y[3];
}

DC_INLINE void filter_back_1(const dc_vec *m, dc_vec *g) {
    dc_vec sum_a = m[1] + m[2], gap_a = m[1] - m[2], sum_b = m[3] + m[4], gap_b = m[3] - m[4];
    g[0] = OVER_0 * m[0] + OVER_A * sum_a + OVER_B * sum_b;
    g[1] = OVER_A * A * gap_a + OVER_B * B * gap_b;
    g[2] = m[5] + OVER_A * A * A * sum_a + OVER_B * B * B * sum_b;
}

#undef A
#undef B
#undef OVER_0
#undef OVER_A
#undef OVER_B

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

DC_INLINE void input_2(const dc_vec *d, dc_vec *m) {
    pair_input(d, 2, m);
    m[5] = d[1], m[6] = d[3], m[7] = d[5], m[8] = d[7];
}

DC_INLINE void filter_2(const dc_vec *g, dc_vec *m) {
    m[0] = g[0] + g[0];
    m[1] = g[0] + g[2];
    m[2] = (g[2] - g[0]) * (1.F / 3);
    m[3] = (g[0] + 0.5F * g[2]) * (-8.F / 3);
    m[4] = g[2];
    m[5] = m[6] = m[7] = m[8] = g[1];
}

DC_INLINE void output_2(const dc_vec *m, dc_vec *y) {
    pair_output(m, y, 1);
    y[0] += m[5], y[1] += m[6], y[2] += m[7], y[3] += m[8];
}

DC_INLINE void output_back_2(const dc_vec *y, dc_vec *m) {
    dc_vec even = y[0] + y[2], odd = y[1] + y[3];
    m[0] = y[0];
    m[1] = even + odd, m[2] = even - odd;
    m[3] = y[0] + 0.5F * y[1] + 0.25F * y[2] + 0.125F * y[3];
    m[4] = y[3];
    m[5] = y[0], m[6] = y[1], m[7] = y[2], m[8] = y[3];
}

DC_INLINE void filter_back_2(const dc_vec *m, dc_vec *g) {
    g[0] = m[1] + 2.F * m[0] - 1.F / 3 * m[2] - 8.F / 3 * m[3];
    g[1] = (m[5] + m[6]) + (m[7] + m[8]);
    g[2] = m[1] + m[4] + 1.F / 3 * m[2] - 4.F / 3 * m[3];
}

/* The input gradient at stride 2, with the kernel reversed: 5 values of dy give 8 of dx, which take turns between
 * the middle tap and the outer two. */
DC_INLINE void gradient_input_2(const dc_vec *dy, dc_vec *m) {
    pair_input(dy, 1, m);
    m[5] = dy[0], m[6] = dy[1], m[7] = dy[2], m[8] = dy[3];
}

DC_INLINE void gradient_output_2(const dc_vec *m, dc_vec *dx) {
    pair_output(m, dx + 1, 2);
    dx[0] = m[5], dx[2] = m[6], dx[4] = m[7], dx[6] = m[8];
}

#endif
