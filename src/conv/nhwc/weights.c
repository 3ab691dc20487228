#include "conv/nhwc/weights.h"

#include "conv/squares.h"
#include "simd/transpose.h"

#include <string.h>

enum { TAPS = 9, KERNELS_AT_ONCE = 16 };

static const dc_geometry *geometry_of(const dc_nhwc_product *p) { return &p->call->plan->geometry; }
static bool is_reversed(const dc_nhwc_product *p) { return p->call->pass == DC_BACKWARD_INPUT; }
static bool is_merged(const dc_nhwc_product *p) { return p->groups != geometry_of(p)->groups; }

/* The kernel that joins a channel of the source to a column, both counted within a merged group. */
static float *kernel_at(const dc_nhwc_product *p, ptrdiff_t group, ptrdiff_t channel, ptrdiff_t column) {
    const dc_geometry *g = geometry_of(p);
    ptrdiff_t filter = is_reversed(p) ? group * p->source.channels + channel : group * p->result.channels + column;
    ptrdiff_t input = (is_reversed(p) ? column : channel) % g->channels;
    return p->call->weights + (filter * g->channels + input) * g->y.taps * g->x.taps;
}

static dc_range real_columns(const dc_nhwc_product *p, dc_range columns) {
    return (dc_range){columns.first, dc_min(columns.count, p->result.channels - columns.first)};
}

/* ---- Any weights, one at a time: `count` taps from `tap` on, to or from rows `step` apart. ---- */

static void move_rows(const dc_nhwc_product *p, ptrdiff_t group, ptrdiff_t channel, dc_range taps, dc_range columns,
                      float *rows, ptrdiff_t step) {
    const dc_geometry *g = geometry_of(p);
    ptrdiff_t sources = is_reversed(p) ? g->filters : g->channels, results = is_reversed(p) ? g->channels : g->filters;
    ptrdiff_t own = channel / sources * results; /* the first column of this channel's own group */
    ptrdiff_t first = dc_max(own, columns.first), end = dc_min(own + results, columns.first + columns.count);
    if (first >= end) return;
    ptrdiff_t stride = is_reversed(p) ? g->y.taps * g->x.taps : dc_filter_floats(g);
    bool packs = p->call->pass != DC_BACKWARD_WEIGHTS;
    float *kernel = kernel_at(p, group, channel, first) + taps.first;
    for (ptrdiff_t j = first - columns.first; j < end - columns.first; j++, kernel += stride)
        for (ptrdiff_t t = 0; t < taps.count; t++) {
            if (packs)
                rows[t * step + j] = kernel[t];
            else
                kernel[t] += rows[t * step + j];
        }
}

/* The depth runs over taps, then channels. */
static void move_gathered(const dc_nhwc_product *p, ptrdiff_t group, dc_range columns, dc_range depth, dc_matrices m) {
    for (ptrdiff_t i = 0; i < depth.count; i++) {
        ptrdiff_t tap = (depth.first + i) / p->source.channels, channel = (depth.first + i) % p->source.channels;
        ptrdiff_t y = p->tap_y.first + tap / p->tap_x.count * p->tap_y.step;
        ptrdiff_t x = p->tap_x.first + tap % p->tap_x.count * p->tap_x.step;
        move_rows(p, group, channel, (dc_range){y * geometry_of(p)->x.taps + x, 1}, columns, m.data + i * m.row_step,
                  0);
    }
}

/* ---- Weights whose depth is in Darknet's order. ---- */

static bool is_in_order(const dc_nhwc_product *p) {
    const dc_geometry *g = geometry_of(p);
    return !is_merged(p) && (p->schedule->method == DC_PLANAR || g->y.taps * g->x.taps == 1);
}

/* Some filters, each as a run of its weights. */
static dc_matrix filter_runs(const dc_nhwc_product *p, ptrdiff_t group, dc_range filters, dc_range run) {
    const dc_geometry *g = geometry_of(p);
    float *first = p->call->weights + (group * g->filters + filters.first) * dc_filter_floats(g) + run.first;
    return (dc_matrix){first, filters.count, run.count, dc_filter_floats(g)};
}

static void copy_runs(dc_matrix from, ptrdiff_t width, dc_matrices to) {
    for (ptrdiff_t i = 0; i < from.rows; i++, from.data += from.pitch, to.data += to.row_step)
        for (ptrdiff_t j = 0; j < width; j += DC_LANES)
            dc_vstore(to.data + j, dc_vload_first(from.data + j, from.columns - j));
}

/* ---- Winograd's: a strip of [kernel, tap, lane] lies between the weights and the points. ---- */

static dc_range taps_of(dc_range channels) { return (dc_range){channels.first * TAPS, channels.count * TAPS}; }

static void move_strip(const dc_nhwc_product *p, ptrdiff_t group, dc_range lanes, dc_range kernels, float *strip) {
    dc_matrix rows = {strip, kernels.count * TAPS, DC_LANES, DC_LANES};
    bool packs = p->call->pass != DC_BACKWARD_WEIGHTS;
    if (is_merged(p)) {
        if (packs) memset(strip, 0, (size_t)rows.rows * sizeof(dc_vec));
        for (ptrdiff_t i = 0; i < kernels.count; i++)
            move_rows(p, group, kernels.first + i, (dc_range){0, TAPS}, lanes, strip + i * TAPS * DC_LANES, DC_LANES);
    } else if (is_reversed(p)) {
        dc_matrix filters = filter_runs(p, group, kernels, taps_of(lanes));
        for (ptrdiff_t i = 0; i < kernels.count; i++, filters.data += filters.pitch, strip += TAPS * DC_LANES) {
            if (DC_LANES > TAPS || lanes.count < DC_LANES) {
                dc_transpose((dc_matrix){filters.data, lanes.count, TAPS, TAPS},
                             (dc_matrix){strip, TAPS, DC_LANES, DC_LANES}, DC_OVERWRITE);
                continue;
            }
            for (int tap = 0; tap + DC_LANES < TAPS; tap += DC_LANES) {
                dc_vec v[DC_LANES];
                DC_UNROLL
                for (int j = 0; j < DC_LANES; j++) v[j] = dc_vload(filters.data + j * TAPS + tap);
                dc_vtranspose(v);
                DC_UNROLL
                for (int j = 0; j < DC_LANES; j++) dc_vstore(strip + (tap + j) * DC_LANES, v[j]);
            }
            DC_UNROLL
            for (int j = 0; j < DC_LANES; j++) strip[(TAPS - 1) * DC_LANES + j] = filters.data[j * TAPS + TAPS - 1];
        }
    } else if (packs) {
        dc_transpose(filter_runs(p, group, lanes, taps_of(kernels)), rows, DC_OVERWRITE);
    } else {
        dc_transpose(rows, filter_runs(p, group, lanes, taps_of(kernels)), DC_ACCUMULATE);
    }
}

static void move_kernels(const dc_nhwc_product *p, ptrdiff_t group, dc_range columns, dc_range depth, dc_matrices m) {
    _Alignas(64) float strip[KERNELS_AT_ONCE * TAPS * DC_LANES];
    const dc_square_transform *transform = &dc_square_transforms[p->weight_transform];
    bool packs = p->call->pass != DC_BACKWARD_WEIGHTS;
    dc_squares kernels = {strip, TAPS * DC_LANES, 3 * DC_LANES, DC_LANES};
    if (is_reversed(p)) kernels = (dc_squares){strip + (TAPS - 1) * DC_LANES, kernels.next, -kernels.row, -DC_LANES};
    ptrdiff_t side = packs ? transform->out : transform->in, at_once = dc_min(DC_LANES, KERNELS_AT_ONCE);
    for (ptrdiff_t i = 0; i < depth.count; i += at_once)
        for (ptrdiff_t j = 0; j < columns.count; j += DC_LANES) {
            dc_range some = {depth.first + i, dc_min(at_once, depth.count - i)};
            dc_range lanes = real_columns(p, (dc_range){columns.first + j, DC_LANES});
            lanes.count = dc_max(lanes.count, 0);
            dc_squares points = {m.data + i * m.row_step + j, m.row_step, side * m.point_step, m.point_step};
            if (packs) move_strip(p, group, lanes, some, strip);
            transform->apply(packs ? kernels : points, packs ? points : kernels, some.count);
            if (!packs) move_strip(p, group, lanes, some, strip);
        }
}

void dc_pack_panel(const dc_nhwc_product *p, ptrdiff_t panel, dc_range depth, dc_matrices to) {
    ptrdiff_t group = panel / p->group_panels;
    dc_range columns = dc_panel_columns(p, panel), real = real_columns(p, columns);
    ptrdiff_t width = dc_round_up(columns.count, DC_LANES);
    if (p->schedule->method == DC_WINOGRAD) {
        move_kernels(p, group, columns, depth, to);
    } else if (!is_in_order(p)) {
        memset(to.data, 0, (size_t)(depth.count * to.row_step) * sizeof(float));
        move_gathered(p, group, real, depth, to);
    } else if (is_reversed(p)) {
        copy_runs(filter_runs(p, group, depth, real), width, to);
    } else {
        dc_transpose(filter_runs(p, group, real, depth), (dc_matrix){to.data, depth.count, width, to.row_step},
                     DC_OVERWRITE);
    }
}

void dc_add_panel(const dc_nhwc_product *p, ptrdiff_t panel, dc_range depth, dc_matrices from) {
    ptrdiff_t group = panel / p->group_panels;
    dc_range real = real_columns(p, dc_panel_columns(p, panel));
    if (p->schedule->method == DC_WINOGRAD)
        move_kernels(p, group, real, depth, from);
    else if (!is_in_order(p))
        move_gathered(p, group, real, depth, from);
    else
        dc_transpose((dc_matrix){from.data, depth.count, real.count, from.row_step}, filter_runs(p, group, real, depth),
                     DC_ACCUMULATE);
}

dc_matrix dc_weights_of(const dc_nhwc_product *p, dc_range panels, dc_range depth) {
    bool transformed = p->schedule->method == DC_WINOGRAD;
    if (p->groups > 1 || is_merged(p) || !(transformed || is_in_order(p))) return (dc_matrix){0};
    dc_range columns = real_columns(p, dc_panel_channels(p, panels));
    dc_range run = is_reversed(p) ? columns : depth;
    return filter_runs(p, 0, is_reversed(p) ? depth : columns, transformed ? taps_of(run) : run);
}

/* Each word goes through a step that cannot map two values to one, so no single change is missed. */
uint64_t dc_checksum(const float *values, ptrdiff_t count) {
    enum { WORDS = 8 * DC_LANES };
    uint32_t state[WORDS] = {0}, words[WORDS];
    ptrdiff_t i = 0;
    for (; i + WORDS <= count; i += WORDS) {
        memcpy(words, values + i, sizeof words);
        for (int j = 0; j < WORDS; j++) {
            uint32_t mixed = (state[j] + words[j]) * 0x9e3779b1U;
            state[j] = mixed ^ mixed >> 15;
        }
    }
    memcpy(words, values + i, (size_t)(count - i) * sizeof *values);
    uint64_t sum = 0;
    for (int j = 0; j < WORDS; j++) {
        uint64_t mixed = ((uint64_t)state[j] << 32 | (j < count - i ? words[j] : 0)) * 0x9e3779b97f4a7c15U;
        sum += (mixed ^ mixed >> 29) * (2U * j + 1);
    }
    return sum;
}
