/* The depthwise kernels that take a block of pixels at a time. */
#include "conv/nhwc/depthwise.h"
#include "conv/nhwc/finish.h"

enum { WIDEST = 8 };

/* Which column of the other map meets pixel i of a block through tap t, counted from the block's own corner. An input
 * gradient's block starts at an even pixel. */
DC_INLINE bool meets(int size, int stride, bool reversed, int i, int t, int column) {
    return reversed ? column * stride + t - size / 2 == i : i * stride + t - size / 2 == column;
}

/* `count` blocks of `width` pixels from pixel x on. */
DC_INLINE void blocks(int size, int stride, dc_pass pass, int width, const dc_depthwise_row *r, ptrdiff_t x,
                      ptrdiff_t count) {
    const bool reversed = pass == DC_BACKWARD_INPUT;
    const int reach = size / 2, first = reversed ? -(reach / stride) : -reach;
    const int last = reversed ? (width - 1 + reach) / stride : (width - 1) * stride + reach;
    const int last_inside = reversed ? (width - 1) / stride : (width - 1) * stride;
    const ptrdiff_t pitch = r->other_pitch, own_pitch = r->own_pitch, tap_step = r->tap_step;
    for (; count > 0; count--, x += width) {
        const ptrdiff_t corner = reversed ? x / stride : x * stride, room = r->other_width - corner;
        for (ptrdiff_t c = 0; c < r->channels; c += DC_LANES) {
            float *own = r->own + x * own_pitch + c;
            dc_vec pixels[WIDEST], taps[DC_MOST_BLOCK_TAPS];
            DC_UNROLL
            for (int i = 0; i < width; i++)
                pixels[i] = pass == DC_BACKWARD_WEIGHTS ? dc_vload(own + i * own_pitch) : dc_vzero();
            for (int k = 0; k < r->count; k++) {
                float *kernel = r->taps[k] + c;
                DC_UNROLL
                for (int t = 0; t < size; t++)
                    taps[t] = pass == DC_BACKWARD_WEIGHTS ? dc_vzero() : dc_vload(kernel + t * tap_step);
                const float *other = r->others[k] + (corner + first) * pitch + c;
                DC_UNROLL
                for (int column = first; column <= last; column++, other += pitch) {
                    DC_ONE_POINTER(other);
                    if ((column < 0 && column < -corner) || (column > last_inside && column >= room)) continue;
                    dc_vec value = dc_vload(other);
                    DC_UNROLL
                    for (int t = 0; t < size; t++) {
                        DC_UNROLL
                        for (int i = 0; i < width; i++) {
                            if (!meets(size, stride, reversed, i, t, column)) continue;
                            if (pass == DC_BACKWARD_WEIGHTS)
                                taps[t] += value * pixels[i];
                            else
                                pixels[i] += value * taps[t];
                        }
                    }
                }
                if (pass != DC_BACKWARD_WEIGHTS) continue;
                DC_UNROLL
                for (int t = 0; t < size; t++)
                    dc_vstore(kernel + t * tap_step, dc_vload(kernel + t * tap_step) + taps[t]);
            }
            if (pass == DC_BACKWARD_WEIGHTS) continue;
            dc_vectors results = {pixels, width, 1, r->channels - c};
            if (reversed && r->call->mode == DC_ACCUMULATE) dc_add_to_vectors(results, own, own_pitch);
            if (!reversed && r->finish) dc_finish_vectors(r->finish, results, r->pixel + x, c);
            dc_store_vectors(results, own, own_pitch);
            if (c % DC_LINE_FLOATS) continue;
            own += WIDEST * own_pitch;
            DC_UNROLL
            for (int i = 0; i < width; i++, own += own_pitch) dc_vprefetch(own);
        }
    }
}

typedef void kernel(const dc_depthwise_row *r, ptrdiff_t x, ptrdiff_t count);

// clang-format off
#define EACH_WIDTH(X, size, stride, pass)                                                                              \
    X(size, stride, pass, 1) X(size, stride, pass, 2) X(size, stride, pass, 4) X(size, stride, pass, 5)                \
    X(size, stride, pass, 6) X(size, stride, pass, 7) X(size, stride, pass, 8)
#define EACH_PASS(X, size, stride)                                                                                     \
    EACH_WIDTH(X, size, stride, DC_FORWARD) EACH_WIDTH(X, size, stride, DC_BACKWARD_INPUT)                             \
    EACH_WIDTH(X, size, stride, DC_BACKWARD_WEIGHTS)
#define EACH_KERNEL(X) EACH_PASS(X, 3, 1) EACH_PASS(X, 3, 2) EACH_PASS(X, 5, 1) EACH_PASS(X, 5, 2)
// clang-format on

#if DC_LANES == 1 /* a single lane gains nothing from blocks, and has none */
#undef EACH_KERNEL
#define EACH_KERNEL(X) X(3, 1, DC_FORWARD, 1)
#endif

#define DEFINE(size, stride, pass, width)                                                                              \
    static void blocks_##size##_##stride##_##pass##_##width(const dc_depthwise_row *r, ptrdiff_t x, ptrdiff_t count) { \
        blocks(size, stride, pass, width, r, x, count);                                                                \
    }
EACH_KERNEL(DEFINE)

#define LIST(size, stride, pass, width)                                                                                \
    [(size) / 2 - 1][(stride)-1][pass][width] = blocks_##size##_##stride##_##pass##_##width,
static kernel *const kernels[2][2][DC_PASS_COUNT][WIDEST + 1] = {EACH_KERNEL(LIST)};

/* The widest blocks, and then two of about one width, since a narrow block waits on its additions. */
void dc_depthwise_blocks(const dc_depthwise_row *r, ptrdiff_t width) {
    const dc_geometry *g = &r->call->plan->geometry;
    kernel *const *by_width = kernels[g->x.taps / 2 - 1][g->x.step - 1][r->call->pass];
    bool in_pairs = r->call->pass == DC_BACKWARD_INPUT && g->x.step == 2;
    ptrdiff_t whole = width % WIDEST ? dc_max(width / WIDEST - 1, 0) : width / WIDEST;
    if (whole) by_width[WIDEST](r, 0, whole);
    for (ptrdiff_t x = whole * WIDEST, block; x < width; x += block) {
        block = width - x;
        if (block > WIDEST) block = dc_round_up((block + 1) / 2, in_pairs ? 2 : 1);
        if (block == 3) block = 2;
        by_width[block](r, x, 1);
    }
}
