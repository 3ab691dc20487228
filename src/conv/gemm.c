/* Any convolution as a plain matrix product, packing patches straight from the image. Per group:
 *
 *   y [filter, pixel]              = w [filter, (channel, tap)]            patches(x) [(channel, tap), pixel]
 *   dx[channel, pixel of a phase]  = w [(filter, tap), channel] transposed patches(dy)[(filter, tap), pixel]
 *   dw[(channel, tap), filter]     = patches(x) [(channel, tap), pixel]    dy [pixel, filter]
 *
 * Pixels run on from one image of the batch to the next. */
#include "conv/operands.h"
#include "simd/activate.h"

#include <math.h>

static bool is_plain(const dc_axis *a) {
    return a->taps == 1 && a->step == 1 && a->origin == 0 && a->cells == a->extent;
}

/* A 1x1 window that meets every pixel sees the image as a single row. */
static dc_operand flattened(dc_operand image) {
    if (is_plain(&image.y) && is_plain(&image.x))
        image.x = dc_axis_plain(image.y.extent * image.x.extent), image.y = dc_axis_plain(1);
    return image;
}

/* The next cells that lie in one row. */
static dc_cells first_row(const dc_operand *image, dc_range cells) {
    return dc_first_cells(image, cells, image->x.cells);
}

/* Copies rows, filling whole vectors. */
static void copy_rows(const dc_planes *rows, float *to, ptrdiff_t line) {
    ptrdiff_t rest = rows->width % DC_LANES, whole = rows->width - rest, stride = rows->stride;
    dc_mask mask = dc_vmask(dc_lane_bits(0, rest));
    const float *from = rows->data;
    for (ptrdiff_t r = rows->count; r > 0; r--, from += stride, to += line) {
        for (ptrdiff_t i = 0; i < whole; i += DC_LANES) dc_vstore(to + i, dc_vload(from + i));
        if (rest) dc_vstore(to + whole, dc_vload_masked(from + whole, mask));
    }
}

/* ---- Patches: lines are (channel, tap), lanes are cells. ---- */

/* One vector's worth of one tap, in several channels. Lanes outside `valid` are padding. */
typedef struct gather {
    const float *from;
    float *to;
    ptrdiff_t channels, from_stride, to_stride;
    ptrdiff_t step, count;
    ptrdiff_t valid_first, valid_end;
} gather;

DC_INLINE void gather_vector(gather g) {
    ptrdiff_t first = dc_max(g.valid_first, 0), end = dc_min(dc_min(g.valid_end, g.count), DC_LANES);
    dc_mask written = dc_vmask(dc_lane_bits(0, g.count));
    dc_mask low = dc_vmask(dc_lane_bits(first * g.step, (end - 1) * g.step + 1));
    dc_mask high = dc_vmask(dc_lane_bits(first * g.step - DC_LANES, (end - 1) * g.step + 1 - DC_LANES));
    for (ptrdiff_t c = 0; c < g.channels; c++, g.from += g.from_stride, g.to += g.to_stride) {
        dc_vec v[2];
        if (g.step == 1) {
            v[0] = dc_vload_masked(g.from, low);
        } else if (g.step == 2) {
            dc_vunzip(dc_vload_masked(g.from, low), dc_vload_masked(g.from + DC_LANES, high), v);
        } else {
            float lanes[DC_LANES] = {0};
            for (ptrdiff_t i = first; i < end; i++) lanes[i] = g.from[i * g.step];
            v[0] = dc_vload(lanes);
        }
        if (g.count >= DC_LANES)
            dc_vstore(g.to, v[0]);
        else
            dc_vstore_masked(g.to, written, v[0]);
    }
}

DC_INLINE void gather_row(gather g, ptrdiff_t step) {
    g.step = step;
    for (; g.count > 0; g.count -= DC_LANES, g.valid_first -= DC_LANES, g.valid_end -= DC_LANES) {
        gather inner = g;
        inner.valid_first = 0, inner.valid_end = inner.count = DC_LANES;
        if (g.valid_first <= 0 && dc_min(g.valid_end, g.count) >= DC_LANES)
            gather_vector(inner); /* with constant masks */
        else
            gather_vector(g);
        g.from += DC_LANES * step, g.to += DC_LANES;
    }
}

/* All the cells of a box, for the lines of one tap. */
static void pack_tap(const dc_operand *image, const dc_submatrix *box, dc_view view, ptrdiff_t tap, dc_cells start) {
    const dc_axis *y = &image->y, *x = &image->x;
    ptrdiff_t taps = y->taps * x->taps, first = dc_ceil_div(box->lines.first - tap, taps);
    dc_range channels = {first, dc_ceil_div(box->lines.first + box->lines.count - tap, taps) - first};
    if (channels.count <= 0) return;
    ptrdiff_t top = y->origin + tap / x->taps * y->tap_step, left = x->origin + tap % x->taps * x->tap_step;
    ptrdiff_t valid_first = dc_ceil_div(-left, x->step), valid_end = dc_ceil_div(x->extent - left, x->step);
    gather g = {.to = view.data + (first * taps + tap - box->lines.first) * view.line,
                .channels = channels.count,
                .from_stride = y->extent * x->extent,
                .to_stride = taps * view.line};
    ptrdiff_t index = start.image, cell_y = start.y.first, cell_x = start.x.first;
    for (ptrdiff_t rest = box->lanes.count; rest > 0; rest -= g.count, g.to += g.count, cell_x = 0) {
        ptrdiff_t row = top + cell_y * y->step;
        bool exists = row >= 0 && row < y->extent;
        g.count = dc_min(rest, x->cells - cell_x);
        g.from = dc_planes_of(image, index, box->group, channels).data;
        if (exists) g.from += row * x->extent + left + cell_x * x->step;
        g.valid_first = valid_first - cell_x, g.valid_end = exists ? valid_end - cell_x : g.valid_first;
        if (x->step == 1)
            gather_row(g, 1);
        else if (x->step == 2)
            gather_row(g, 2);
        else
            gather_row(g, x->step);
        if (++cell_y == y->cells) cell_y = 0, index++;
    }
}

static void pack_patches(const dc_operand *image, const dc_submatrix *box, dc_view view) {
    ptrdiff_t last = box->lanes.count / DC_LANES * DC_LANES;
    for (ptrdiff_t i = 0; i < box->lines.count && last < box->lanes.count; i++)
        dc_vstore(view.data + i * view.line + last, dc_vzero());
    dc_cells start = first_row(image, box->lanes);
    for (ptrdiff_t tap = 0; tap < image->y.taps * image->x.taps; tap++) pack_tap(image, box, view, tap, start);
}

/* The patches of a flattened image are its planes. */
static void pack_pixels(const dc_operand *image, const dc_submatrix *box, dc_view view) {
    for (dc_range rest = box->lanes; rest.count > 0;) {
        dc_cells c = first_row(image, rest);
        dc_planes rows = dc_planes_of(image, c.image, box->group, box->lines);
        ptrdiff_t done = rest.first - box->lanes.first, head = dc_min(-done & (DC_LANES - 1), c.x.count);
        rows.data += c.x.first;
        gather into_last = {rows.data, view.data + done, rows.count, rows.stride, view.line, 1, head, 0, head};
        if (head > 0) gather_vector(into_last);
        rows.data += head, rows.width = c.x.count - head;
        copy_rows(&rows, view.data + done + head, view.line);
        rest = dc_after(rest, c.x.count);
    }
}

static void touch_patches(const dc_operand *image, const dc_submatrix *box, dc_ahead *ahead) {
    ptrdiff_t taps = image->y.taps * image->x.taps, first = box->lines.first / taps;
    dc_range channels = {first, dc_ceil_div(box->lines.first + box->lines.count, taps) - first};
    dc_touch_cells(image, box->group, channels, box->lanes, ahead);
}

static void store_row(const float *from, float *to, ptrdiff_t count, ptrdiff_t step, dc_write mode) {
    if (step > 1) {
        for (ptrdiff_t i = 0; i < count; i++) to[i * step] = mode == DC_ACCUMULATE ? to[i * step] + from[i] : from[i];
        return;
    }
    for (ptrdiff_t i = 0; i < count; i += DC_LANES) {
        dc_vec v = dc_vload_first(from + i, count - i);
        dc_vstore_first(to + i, mode == DC_ACCUMULATE ? v + dc_vload_first(to + i, count - i) : v, count - i);
    }
}

static void store_pixels(const dc_operand *image, const dc_submatrix *box, dc_view view) {
    const dc_epilogue *e = image->epilogue;
    for (dc_range rest = box->lanes; rest.count > 0;) {
        dc_cells c = first_row(image, rest);
        dc_planes planes = dc_planes_of(image, c.image, box->group, box->lines);
        dc_region region = dc_region_of(image, &c);
        const float *from = view.data + rest.first - box->lanes.first;
        float *to = planes.data + region.y.first * planes.pitch + region.x.first;
        ptrdiff_t filter = box->group * image->channels + box->lines.first;
        for (ptrdiff_t i = 0; i < planes.count; i++, filter++, from += view.line, to += planes.stride) {
            if (e)
                dc_activate_span(e->activation, dc_vsplat(e->scale ? e->scale[filter] : 1), dc_vsplat(e->shift[filter]),
                                 from, to, c.x.count);
            else
                store_row(from, to, c.x.count, image->x.step, image->mode);
        }
        rest = dc_after(rest, c.x.count);
    }
}

/* ---- A flattened image, transposed: lines are pixels, lanes are channels. ---- */

static void pack_across(const dc_operand *image, const dc_submatrix *box, dc_view view) {
    for (dc_range rest = box->lines; rest.count > 0;) {
        dc_cells c = first_row(image, rest);
        for (ptrdiff_t lane = 0; lane < box->lanes.count; lane += DC_LANES) {
            dc_planes planes = dc_planes_of(image, c.image, box->group, dc_after(box->lanes, lane));
            dc_planes_load(&planes, (dc_region){c.y, c.x}, view.data + lane, view.line);
        }
        view.data += c.x.count * view.line, rest = dc_after(rest, c.x.count);
    }
}

static void touch_across(const dc_operand *image, const dc_submatrix *box, dc_ahead *ahead) {
    dc_touch_cells(image, box->group, box->lanes, box->lines, ahead);
}

/* ---- Weights. ---- */

static void pack_filters(const dc_operand *weights, const dc_submatrix *box, dc_view view) {
    dc_planes rows = dc_filters_of(weights, box->group, box->lines, box->lanes);
    copy_rows(&rows, view.data, view.line);
}

static void touch_filters(const dc_operand *weights, const dc_submatrix *box, dc_ahead *ahead) {
    dc_touch_runs(dc_filters_of(weights, box->group, box->lines, box->lanes), ahead);
}

/* The filters under a box whose lines are (filter, one of a phase's taps) and whose lanes are channels. */
static dc_planes phase_filters(const dc_operand *weights, const dc_submatrix *box) {
    ptrdiff_t area = weights->geometry->y.taps * weights->geometry->x.taps;
    ptrdiff_t taps = weights->tap_y.count * weights->tap_x.count, first = box->lines.first / taps;
    dc_range filters = {first, dc_ceil_div(box->lines.first + box->lines.count, taps) - first};
    return dc_filters_of(weights, box->group, filters, (dc_range){box->lanes.first * area, box->lanes.count * area});
}

static void pack_phase_filters(const dc_operand *weights, const dc_submatrix *box, dc_view view) {
    const dc_taps *y = &weights->tap_y, *x = &weights->tap_x;
    ptrdiff_t width = weights->geometry->x.taps, area = weights->geometry->y.taps * width, taps = y->count * x->count;
    dc_planes filters = phase_filters(weights, box);
    for (ptrdiff_t i = 0, tap = box->lines.first % taps; i < box->lines.count; i++, view.data += view.line) {
        const float *from =
            filters.data + (y->first + tap / x->count * y->step) * width + x->first + tap % x->count * x->step;
        for (ptrdiff_t c = 0; c < box->lanes.count; c++) view.data[c] = from[c * area];
        if (++tap == taps) tap = 0, filters.data += filters.stride;
    }
}

static void touch_phase_filters(const dc_operand *weights, const dc_submatrix *box, dc_ahead *ahead) {
    dc_touch_runs(phase_filters(weights, box), ahead);
}

static void store_gradients(const dc_operand *weights, const dc_submatrix *box, dc_view view) {
    for (ptrdiff_t lane = 0; lane < box->lanes.count; lane += DC_LANES) {
        dc_planes runs = dc_filters_of(weights, box->group, dc_after(box->lanes, lane), box->lines);
        dc_planes_store(&runs, dc_whole(&runs), view.data + lane, view.line, weights->mode);
    }
}

static void touch_gradients(const dc_operand *weights, const dc_submatrix *box, dc_ahead *ahead) {
    dc_touch_runs(dc_filters_of(weights, box->group, box->lanes, box->lines), ahead);
}

/* ---- The three passes. ---- */

static const dc_mover patches_in = {pack_patches, touch_patches, 7, 4, 90};
static const dc_mover pixels_in = {pack_pixels, touch_patches, 5, 20, 0};
static const dc_mover pixels_out = {store_pixels, touch_patches, 6, 25, 0};
static const dc_mover across_in = {pack_across, touch_across, 7, 0, 30 * DC_LANES};
static const dc_mover filters_in = {pack_filters, touch_filters, 4.5F, 23, 0};
static const dc_mover phase_filters_in = {pack_phase_filters, touch_phase_filters, DC_LANES, 30, 0};
static const dc_mover gradients_out = {store_gradients, touch_gradients, 8, 0, 30 * DC_LANES};

static dc_operand patches(dc_operand image) {
    image.mover = is_plain(&image.y) && is_plain(&image.x) ? &pixels_in : &patches_in;
    return flattened(image);
}

static dc_operand whole_output(const dc_call *call, const dc_mover *mover) {
    const dc_geometry *g = call->geometry;
    return flattened(dc_output_operand(call, mover, dc_axis_plain(g->y.cells), dc_axis_plain(g->x.cells)));
}

static dc_product forward(const dc_call *call) {
    const dc_geometry *g = call->geometry;
    dc_operand x = patches(dc_input_operand(call, NULL, g->y, g->x));
    return (dc_product){.size = {g->filters, dc_cells_of(&x), dc_filter_floats(g)},
                        .batched = DC_COLUMNS,
                        .operands = {dc_weight_operand(call, &filters_in), x, whole_output(call, &pixels_out)}};
}

static dc_product backward_input(const dc_call *call, ptrdiff_t phase) {
    const dc_geometry *g = call->geometry;
    ptrdiff_t across = dc_phase_count(&g->x);
    dc_phase y = dc_phase_of(&g->y, phase / across), x = dc_phase_of(&g->x, phase % across);
    dc_operand w = dc_weight_operand(call, g->y.taps * g->x.taps == 1 ? &filters_in : &phase_filters_in);
    w.tap_y = (dc_taps){y.first_tap, y.tap_step, y.dy.taps}, w.tap_x = (dc_taps){x.first_tap, x.tap_step, x.dy.taps};
    dc_operand dy = patches(dc_output_operand(call, NULL, y.dy, x.dy));
    return (dc_product){.size = {g->channels, dc_cells_of(&dy), g->filters * y.dy.taps * x.dy.taps},
                        .batched = DC_COLUMNS,
                        .a_transposed = true,
                        .operands = {w, dy, flattened(dc_input_operand(call, &pixels_out, y.dx, x.dx))}};
}

static dc_product backward_weights(const dc_call *call) {
    const dc_geometry *g = call->geometry;
    dc_operand x = patches(dc_input_operand(call, NULL, g->y, g->x));
    return (dc_product){.size = {dc_filter_floats(g), g->filters, dc_cells_of(&x)},
                        .batched = DC_DEPTH,
                        .operands = {x, whole_output(call, &across_in), dc_weight_operand(call, &gradients_out)}};
}

static ptrdiff_t product_count(const dc_call *call) {
    const dc_geometry *g = call->geometry;
    return call->pass == DC_BACKWARD_INPUT ? dc_phase_count(&g->y) * dc_phase_count(&g->x) : 1;
}

static dc_product product_of(const dc_call *call, ptrdiff_t index) {
    dc_product p = call->pass == DC_FORWARD          ? forward(call)
                   : call->pass == DC_BACKWARD_INPUT ? backward_input(call, index)
                                                     : backward_weights(call);
    p.points = 1;
    return dc_product_for(call, p);
}

/* Phases share the schedule of a product that is as large as any of them. The first has the most pixels. */
static bool plan(const dc_call *call, const dc_machine *machine, dc_schedule *out) {
    dc_product largest = product_of(call, 0);
    ptrdiff_t depths = largest.size[DC_DEPTH], count = product_count(call);
    for (ptrdiff_t i = 1; i < count; i++) {
        ptrdiff_t depth = product_of(call, i).size[DC_DEPTH];
        depths += depth, largest.size[DC_DEPTH] = dc_max(largest.size[DC_DEPTH], depth);
    }
    *out = dc_schedule_product(&largest, machine);
    if (count > 1) /* strided stores go a float at a time */
        out->cycles = out->cycles * fmax((double)depths / (double)dc_max(largest.size[DC_DEPTH], 1), 1) +
                      2.0 * (double)dc_input_floats(call->geometry) / out->workers;
    return true;
}

static void run(const dc_call *call, const dc_schedule *schedule) {
    for (ptrdiff_t i = 0; i < product_count(call); i++) {
        dc_product p = product_of(call, i);
        if (p.size[DC_DEPTH] > 0 || call->mode == DC_OVERWRITE) dc_product_run(&p, schedule, call->scratch);
    }
}

const dc_method DC_ISA(dc_gemm) = {plan, run};
