#include "base/random.h"
#include "layers/kernels.h"
#include "layers/vectors.h"

static void scale(float *y, const float *x, float factor, size_t n, dc_write mode) {
    DC_EACH_VECTOR(i, left, n) dc_vwrite(y + i, dc_vload_first(x + i, left) * factor, left, mode);
}

static void blend(float *y, const float *a, float a_factor, const float *b, float b_factor, size_t n) {
    DC_EACH_VECTOR(i, left, n) {
        dc_vstore_first(y + i, dc_vload_first(a + i, left) * a_factor + dc_vload_first(b + i, left) * b_factor, left);
    }
}

static void multiply(float *y, const float *a, const float *b, size_t n, dc_write mode) {
    DC_EACH_VECTOR(i, left, n) dc_vwrite(y + i, dc_vload_first(a + i, left) * dc_vload_first(b + i, left), left, mode);
}

static void fill(float *y, float value, size_t n, dc_write mode) {
    DC_EACH_VECTOR(i, left, n) dc_vwrite(y + i, dc_vsplat(value), left, mode);
}

/* Up to four vectors at once, of `lanes` values each. */
DC_INLINE void mix_vectors(float *y, dc_rows rows, const float *factors, size_t step, int vectors, ptrdiff_t lanes) {
    dc_vec sums[4];
    DC_UNROLL
    for (int v = 0; v < vectors; v++) sums[v] = dc_vload_first(y + v * DC_LANES, lanes);
    for (size_t k = 0; k < rows.count; k++) {
        DC_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] += dc_vload_first(rows.first + k * rows.pitch + v * DC_LANES, lanes) * factors[k * step];
    }
    DC_UNROLL
    for (int v = 0; v < vectors; v++) dc_vstore_first(y + v * DC_LANES, sums[v], lanes);
}

static void mix(float *y, dc_rows rows, const float *factors, size_t step, size_t n) {
    const size_t block = (size_t)4 * DC_LANES;
    for (; n >= block; n -= block, y += block, rows.first += block) mix_vectors(y, rows, factors, step, 4, DC_LANES);
    DC_EACH_VECTOR(i, left, n) {
        mix_vectors(y + i, rows, factors, step, 1, left);
        rows.first += DC_LANES;
    }
}

DC_INLINE dc_vec term(const float *a, const float *b, size_t at, ptrdiff_t count) {
    if (b) return dc_vload_first(a + at, count) * dc_vload_first(b + at, count);
    return dc_vload_first(a + at, count);
}

/* Of a, or of a * b. Four running totals hide the latency of an addition. */
DC_INLINE float total(const float *a, const float *b, size_t n) {
    dc_vec totals[4] = {dc_vzero(), dc_vzero(), dc_vzero(), dc_vzero()};
    size_t done = 0;
    for (; done + 4 * DC_LANES <= n; done += 4 * DC_LANES) {
        DC_UNROLL
        for (size_t k = 0; k < 4; k++) totals[k] += term(a, b, done + k * DC_LANES, DC_LANES);
    }
    DC_EACH_VECTOR(i, left, n - done) totals[0] += term(a, b, done + i, left);
    return dc_vsum((totals[0] + totals[1]) + (totals[2] + totals[3]));
}

static float sum(const float *x, size_t n) { return total(x, NULL, n); }
__attribute__((nonnull)) static float dot(const float *a, const float *b, size_t n) { return total(a, b, n); }

/* A draw is a hash of its place, so that threads can start anywhere in the stream. */
DC_INLINE void drop_run(float *x, dc_draws draws, float probability, float factor, size_t n) {
    const uint32_t spread = 0x9e3779b9U; /* 2^32 over the golden ratio */
    uint32_t place = draws.first * spread;
    uint32_t step = draws.step * spread;
#pragma omp simd linear(place : step)
    for (size_t i = 0; i < n; i++) {
        float draw = (float)(int32_t)(dc_scramble(place ^ draws.seed) >> 8) * 0x1p-24F;
        x[i] *= draw < probability ? 0 : factor;
        place += step;
    }
}

static void dropout(float *x, dc_draws draws, float probability, size_t n) {
    drop_run(x, draws, probability, 1 / (1 - probability), n);
}

static void dropout_pixels(const dc_map *map, dc_range pixels, dc_draws draws, float probability) {
    const float factor = 1 / (1 - probability);
    const ptrdiff_t pitch = map->pitch, channels = map->channels;
    float *x = map->data + pixels.first * pitch;
    for (ptrdiff_t i = 0; i < pixels.count; i++, x += pitch, draws.first++) {
        dc_draws group = draws;
        for (ptrdiff_t c = 0; c < channels; c += DC_CHANNEL_STEP, group.first += DC_CHANNEL_STEP * draws.step)
            drop_run(x + c, group, probability, factor, DC_CHANNEL_STEP);
    }
}

const dc_span_kernels DC_ISA(dc_span_table) = {.scale = scale,
                                               .blend = blend,
                                               .multiply = multiply,
                                               .fill = fill,
                                               .mix = mix,
                                               .sum = sum,
                                               .dot = dot,
                                               .dropout = dropout,
                                               .dropout_pixels = dropout_pixels};
