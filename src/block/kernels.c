#include "block/kernels.h"

#include "simd/activate.h"
#include "simd/activation_formulas.h"

/* Runs the body for each vector of a piece. `at` is its offset and `n` the floats left in its row, which is a constant
 * for whole vectors, so that only a row's last vector is masked. */
#define EACH_VECTOR(piece, ...)                                                                                        \
    for (ptrdiff_t row = 0; row < (piece).rows; row++) {                                                               \
        ptrdiff_t at = (piece).start + row * (piece).stride, end = at + (piece).count;                                 \
        for (const ptrdiff_t n = DC_LANES; at + n <= end; at += n) {                                                   \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
        const ptrdiff_t n = end - at;                                                                                  \
        if (n > 0) {                                                                                                   \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }

/* Two running sums, so that one addition need not wait for the last. */
typedef struct total {
#if DC_LANES == 1
    double older, newer; /* one lane adds up a whole piece */
#else
    dc_vec older, newer;
#endif
} total;

DC_INLINE total plus(total t, dc_vec v) { return (total){t.newer, t.older + v}; }
DC_INLINE float sum_of(total t) { return dc_vsum((dc_vec)(t.older + t.newer)); }

static dc_sums moments(dc_piece piece, const float *z) {
    total sum = {0}, error = {0}, squares = {0};
    EACH_VECTOR(piece, sum = plus(sum, dc_vload_first(z + at, n));)
    float count = (float)(piece.rows * piece.count), mean = sum_of(sum) / count;
    EACH_VECTOR(piece, {
        dc_vec centred = dc_vload_first(z + at, n) - mean;
        if (n < DC_LANES) centred = dc_vkeep(dc_vmask(dc_lane_bits(0, n)), centred);
        error = plus(error, centred), squares = plus(squares, centred * centred);
    })
    double correction = sum_of(error) / count, spread = sum_of(squares) - correction * correction * count;
    return (dc_sums){mean + correction, spread < 0 ? 0 : spread};
}

static void activate(dc_piece piece, const dc_channel *c, const float *z, float *y) {
    for (ptrdiff_t row = 0, at = piece.start; row < piece.rows; row++, at += piece.stride)
        dc_activate_span(c->activation, dc_vsplat(c->scale), dc_vsplat(c->shift), z + at, y + at, piece.count);
}

DC_INLINE dc_sums deactivate_as(dc_activation activation, dc_piece piece, dc_channel c, const float *z, float *dy) {
    total sum = {0}, products = {0};
    EACH_VECTOR(piece, {
        dc_vec in = dc_vload_first(z + at, n), g = dc_vload_first(dy + at, n);
        if (activation != DC_LINEAR) {
            g *= dc_activation_at(activation, in * c.scale + c.shift).slope;
            dc_vstore_first(dy + at, g, n);
        }
        sum = plus(sum, g), products = plus(products, g * (in - c.mean));
    })
    return (dc_sums){sum_of(sum), sum_of(products)};
}

static dc_sums deactivate(dc_piece piece, const dc_channel *c, const float *z, float *dy) {
    switch (c->activation) {
#define CASE(name)                                                                                                     \
    case name: return deactivate_as(name, piece, *c, z, dy);
        DC_EACH_ACTIVATION(CASE)
    default: return (dc_sums){0};
    }
}

static void denormalise(dc_piece piece, const dc_channel *c, float offset, float slope, const float *z, float *dy) {
    float scale = c->scale, mean = c->mean;
    EACH_VECTOR(piece, {
        /* The small terms go together: subtracting a constant alone would round every value the same way. */
        dc_vec g = dc_vload_first(dy + at, n) - (offset + (dc_vload_first(z + at, n) - mean) * slope);
        dc_vstore_first(dy + at, g * scale, n);
    })
}

static void sgd(const dc_sgd *s, float *values, float *updates, ptrdiff_t count) {
    float decay = s->decay * (float)s->batch, rate = s->rate / (float)s->batch, momentum = s->momentum;
    dc_piece all = {.rows = 1, .count = count};
    EACH_VECTOR(all, {
        dc_vec w = dc_vload_first(values + at, n), u = dc_vload_first(updates + at, n) - w * decay;
        dc_vstore_first(values + at, w + u * rate, n);
        dc_vstore_first(updates + at, u * momentum, n);
    })
}

const dc_block_kernels DC_ISA(dc_block_loops) = {moments, activate, deactivate, denormalise, sgd};
