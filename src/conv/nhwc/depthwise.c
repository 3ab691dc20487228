/* Convolutions with one channel and one filter in each group. Packed weights are [tap, channel], and so are each
 * task's sums of the weight gradient. A task is some rows of the map that the pass walks: y, or dx.
 *
 * 3x3 and 5x5 kernels that keep or halve the size go a block of pixels at a time, which loads each input once for all
 * the taps in a row. Any other goes a pixel at a time. */
#include "base/parallel.h"
#include "conv/nhwc/finish.h"
#include "conv/nhwc/passes.h"
#include "simd/transpose.h"

enum { WIDEST = 8, LARGEST = 5 };

/* One row of the walked map, and the rows of the other map that meet it. */
typedef struct row {
    const dc_nhwc_call *call;
    const dc_finish *finish; /* one that dc_finishes_in_registers(), or null */
    ptrdiff_t pixel;         /* the row's first */
    float *own;
    ptrdiff_t own_pitch, other_pitch, other_width, channels, tap_step;
    int count;
    const float *others[LARGEST];
    float *taps[LARGEST]; /* the first tap of the kernel's row that joins them */
} row;

/* Which column of the other map meets pixel i of a block through tap t, counted from the block's own corner. An input
 * gradient's block starts at an even pixel. */
DC_INLINE bool meets(int size, int stride, bool reversed, int i, int t, int column) {
    return reversed ? column * stride + t - size / 2 == i : i * stride + t - size / 2 == column;
}

/* `count` blocks of `width` pixels from pixel x on. */
DC_INLINE void blocks(int size, int stride, dc_pass pass, int width, const row *r, ptrdiff_t x, ptrdiff_t count) {
    const bool reversed = pass == DC_BACKWARD_INPUT;
    const int reach = size / 2, first = reversed ? -(reach / stride) : -reach;
    const int last = reversed ? (width - 1 + reach) / stride : (width - 1) * stride + reach;
    const int last_inside = reversed ? (width - 1) / stride : (width - 1) * stride;
    const ptrdiff_t pitch = r->other_pitch, own_pitch = r->own_pitch, tap_step = r->tap_step;
    for (; count > 0; count--, x += width) {
        const ptrdiff_t corner = reversed ? x / stride : x * stride, room = r->other_width - corner;
        for (ptrdiff_t c = 0; c < r->channels; c += DC_LANES) {
            float *own = r->own + x * own_pitch + c;
            dc_vec pixels[WIDEST], taps[LARGEST];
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
        }
    }
}

typedef void kernel(const row *r, ptrdiff_t x, ptrdiff_t count);

// clang-format off
#define EACH_WIDTH(X, size, stride, pass)                                                                              \
    X(size, stride, pass, 1) X(size, stride, pass, 2) X(size, stride, pass, 4) X(size, stride, pass, 5)                \
    X(size, stride, pass, 6) X(size, stride, pass, 7) X(size, stride, pass, 8)
#define EACH_PASS(X, size, stride)                                                                                     \
    EACH_WIDTH(X, size, stride, DC_FORWARD) EACH_WIDTH(X, size, stride, DC_BACKWARD_INPUT)                             \
    EACH_WIDTH(X, size, stride, DC_BACKWARD_WEIGHTS)
#define EACH_KERNEL(X) EACH_PASS(X, 3, 1) EACH_PASS(X, 3, 2) EACH_PASS(X, 5, 1) EACH_PASS(X, 5, 2)
// clang-format on

#define DEFINE(size, stride, pass, width)                                                                              \
    static void blocks_##size##_##stride##_##pass##_##width(const row *r, ptrdiff_t x, ptrdiff_t count) {              \
        blocks(size, stride, pass, width, r, x, count);                                                                \
    }
EACH_KERNEL(DEFINE)

#define LIST(size, stride, pass, width)                                                                                \
    [(size) / 2 - 1][(stride)-1][pass][width] = blocks_##size##_##stride##_##pass##_##width,
static kernel *const kernels[2][2][DC_PASS_COUNT][WIDEST + 1] = {EACH_KERNEL(LIST)};

static bool has_blocks(const dc_geometry *g) {
    ptrdiff_t size = g->x.taps;
    return DC_LANES > 1 && (size == 3 || size == 5) && g->y.taps == size && g->x.tap_step == 1 && g->x.step <= 2 &&
           g->x.origin == -(size / 2);
}

/* The widest blocks, and then two of about one width, since a narrow block waits on its additions. */
static void run_blocks(const row *r, ptrdiff_t width) {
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

/* The position in the other map that a tap joins to this one, or -1. */
static ptrdiff_t other_position(const dc_axis *axis, bool reversed, ptrdiff_t position, ptrdiff_t tap) {
    ptrdiff_t offset = axis->origin + tap * axis->tap_step;
    if (!reversed)
        return position * axis->step + offset < axis->extent ? dc_max(position * axis->step + offset, -1) : -1;
    ptrdiff_t distance = position - offset;
    return distance < 0 || distance % axis->step || distance / axis->step >= axis->cells ? -1 : distance / axis->step;
}

static void run_pixels(const row *r, const dc_map *other, ptrdiff_t image, ptrdiff_t y, ptrdiff_t width, float *taps) {
    const dc_geometry *g = &r->call->plan->geometry;
    bool reversed = r->call->pass == DC_BACKWARD_INPUT, sums = r->call->pass == DC_BACKWARD_WEIGHTS;
    for (ptrdiff_t x = 0; x < width; x++) {
        float *own = r->own + x * r->own_pitch;
        if (!sums && r->call->mode == DC_OVERWRITE) memset(own, 0, (size_t)r->channels * sizeof *own);
        for (ptrdiff_t i = 0; i < g->y.taps; i++)
            for (ptrdiff_t j = 0, at_y = other_position(&g->y, reversed, y, i); at_y >= 0 && j < g->x.taps; j++) {
                ptrdiff_t at_x = other_position(&g->x, reversed, x, j);
                if (at_x < 0) continue;
                const float *value = dc_map_pixel(other, image, at_y, at_x);
                float *tap = taps + (i * g->x.taps + j) * r->tap_step, *to = sums ? tap : own;
                const float *factor = sums ? own : tap;
                for (ptrdiff_t c = 0; c < r->channels; c += DC_LANES) {
                    ptrdiff_t left = r->channels - c;
                    dc_vec sum = dc_vload_padded(to + c, left) + dc_vload(value + c) * dc_vload(factor + c);
                    dc_vstore_padded(to + c, sum, left);
                }
            }
    }
}

static ptrdiff_t tap_count(const dc_geometry *g) { return g->y.taps * g->x.taps; }

static dc_matrix packed_taps(const dc_geometry *g, float *data) {
    return (dc_matrix){data, tap_count(g), dc_lined(g->groups), dc_staggered(g->groups)};
}

static float *sums_of(const dc_nhwc_call *call, ptrdiff_t part) {
    const dc_geometry *g = &call->plan->geometry;
    ptrdiff_t each = dc_parts_each(&call->plan->schedules[DC_BACKWARD_WEIGHTS]);
    return dc_own_scratch(call, part / each) + part % each * tap_count(g) * dc_staggered(g->groups);
}

static void run_part(const void *context, ptrdiff_t part) {
    const dc_nhwc_call *call = context;
    const dc_geometry *g = &call->plan->geometry;
    bool reversed = call->pass == DC_BACKWARD_INPUT, in_blocks = has_blocks(g);
    const dc_map *own = reversed ? &call->x : &call->y, *other = reversed ? &call->y : &call->x;
    dc_matrix taps = packed_taps(g, call->pass == DC_BACKWARD_WEIGHTS ? sums_of(call, part) : call->packed);
    if (call->pass == DC_BACKWARD_WEIGHTS) memset(taps.data, 0, (size_t)(taps.rows * taps.pitch) * sizeof(float));
    row r = {.call = call,
             .finish = in_blocks && dc_finishes_in_registers(&call->finish) ? &call->finish : NULL,
             .own_pitch = own->pitch,
             .other_pitch = other->pitch,
             .other_width = other->width,
             .channels = dc_padded(g->groups),
             .tap_step = taps.pitch};
    dc_range rows =
        dc_part((dc_range){0, own->batch * own->height}, 1, call->plan->schedules[call->pass].cell_parts, part);
    for (ptrdiff_t index = rows.first; index < rows.first + rows.count; index++) {
        ptrdiff_t image = index / own->height, y = index % own->height;
        r.pixel = index * own->width;
        r.own = own->data + r.pixel * own->pitch;
        r.count = 0;
        for (ptrdiff_t i = 0; in_blocks && i < g->y.taps; i++) {
            ptrdiff_t at = other_position(&g->y, reversed, y, i);
            if (at < 0) continue;
            r.others[r.count] = dc_map_pixel(other, image, at, 0);
            r.taps[r.count++] = taps.data + i * g->x.taps * taps.pitch;
        }
        if (in_blocks)
            run_blocks(&r, own->width);
        else
            run_pixels(&r, other, image, y, own->width, taps.data);
        if (call->pass == DC_FORWARD && !r.finish)
            dc_finish_patch(&call->finish, own, (dc_patch){r.pixel, own->width, 1, {0, g->groups}}, part);
    }
}

static dc_matrix kernels_of(const dc_nhwc_call *call) {
    const dc_geometry *g = &call->plan->geometry;
    return (dc_matrix){call->weights, g->groups, tap_count(g), tap_count(g)};
}

void dc_pack_depthwise(const dc_nhwc_call *call) {
    dc_transpose(kernels_of(call), packed_taps(&call->plan->geometry, call->packed), DC_OVERWRITE);
}

void dc_run_depthwise(const dc_nhwc_call *call) {
    const dc_nhwc_schedule *s = &call->plan->schedules[call->pass];
    dc_parallel(s->workers, s->cell_parts, run_part, call);
    if (call->pass != DC_BACKWARD_WEIGHTS) return;
    dc_matrix sums = packed_taps(&call->plan->geometry, sums_of(call, 0));
    for (ptrdiff_t part = 1; part < s->cell_parts; part++) {
        const float *other = sums_of(call, part);
        for (ptrdiff_t i = 0; i < sums.rows * sums.pitch; i++) sums.data[i] += other[i];
    }
    sums.columns = call->plan->geometry.groups;
    dc_transpose(sums, kernels_of(call), DC_ACCUMULATE);
}
