/* 3x3 convolution at stride 1 or 2 by Winograd's method, on tiles of 4x4 to 6x6 outputs. For each group and point:
 *
 *   y [tile, filter]    = x [tile, channel]            w [channel, filter]
 *   dx[tile, channel]   = dy[tile, filter]             w reversed [filter, channel]
 *   dw[channel, filter] = x [tile, channel] transposed dy[tile, filter]
 *
 * Lanes run over channels or filters, never over tiles, so a small map wastes none. The weights are transformed on
 * every call: that reads a quarter or less of the memory that a stored transform would, and can never be stale. */
#include "conv/operands.h"
#include "conv/squares.h"
#include "conv/tilings.h"

#include <math.h>
#include <stdint.h>

enum { TAPS = 9, STRIP_PIXELS = 520 };

/* Transforms `count` squares between a strip and successive lines of a packed block. */
static void convert(const dc_operand *operand, bool packs, dc_squares strip, dc_view view, ptrdiff_t count) {
    ptrdiff_t side = packs ? dc_square_transforms[operand->transform].out : dc_square_transforms[operand->transform].in;
    dc_squares packed = {view.data, view.line, side * view.point, view.point};
    dc_square_transforms[operand->transform].apply(packs ? strip : packed, packs ? packed : strip, count);
}

/* ---- Images: lines are tiles, lanes are channels. ---- */

static void move_tiles(const dc_operand *image, const dc_submatrix *box, dc_view view, bool packs) {
    _Alignas(64) float strip[STRIP_PIXELS * DC_LANES];
    /* As many tiles as lie across 64 pixels, which is a whole number of vectors. */
    ptrdiff_t step = image->x.step, most = (64 - image->x.taps) / step + 1;
    for (dc_range rest = box->lines; rest.count > 0;) {
        dc_cells c = dc_first_cells(image, rest, most);
        dc_region region = dc_region_of(image, &c);
        ptrdiff_t pitch = region.x.count * DC_LANES;
        for (ptrdiff_t lane = 0; lane < box->lanes.count; lane += DC_LANES) {
            dc_range channels = dc_after(box->lanes, lane);
            dc_planes planes = dc_planes_of(image, c.image, box->group, channels);
            if (packs) dc_planes_load(&planes, region, strip, DC_LANES);
            for (ptrdiff_t y = 0; y < c.y.count; y++)
                convert(image, packs, (dc_squares){strip + y * step * pitch, step * DC_LANES, pitch, DC_LANES},
                        (dc_view){view.data + y * c.x.count * view.line + lane, view.point, view.line}, c.x.count);
            if (packs) continue;
            channels.first += box->group * image->channels;
            dc_strip_finish(image->epilogue, channels, 1, strip, region.y.count * region.x.count);
            dc_planes_store(&planes, region, strip, DC_LANES, image->mode);
        }
        view.data += c.y.count * c.x.count * view.line, rest = dc_after(rest, c.y.count * c.x.count);
    }
}

static void pack_tiles(const dc_operand *image, const dc_submatrix *box, dc_view view) {
    move_tiles(image, box, view, true);
}
static void store_tiles(const dc_operand *image, const dc_submatrix *box, dc_view view) {
    move_tiles(image, box, view, false);
}

static void touch_tiles(const dc_operand *image, const dc_submatrix *box, dc_ahead *ahead) {
    dc_touch_cells(image, box->group, box->lanes, box->lines, ahead);
}

/* ---- Weights: lines are channels and lanes are filters, or the other way round when reversed. ---- */

enum { KERNELS_AT_ONCE = 16 };

static dc_planes kernels_of(const dc_operand *weights, ptrdiff_t group, dc_range filters, dc_range channels) {
    return dc_filters_of(weights, group, filters, (dc_range){channels.first * TAPS, channels.count * TAPS});
}

typedef enum use { PACK, PACK_REVERSED, STORE } use;

static void move_kernels(const dc_operand *weights, const dc_submatrix *box, dc_view view, use how) {
    _Alignas(64) float strip[KERNELS_AT_ONCE * TAPS * DC_LANES];
    dc_squares kernels = {strip, TAPS * DC_LANES, 3 * DC_LANES, DC_LANES};
    if (how == PACK_REVERSED)
        kernels = (dc_squares){strip + (TAPS - 1) * DC_LANES, kernels.next, -kernels.row, -DC_LANES};
    for (ptrdiff_t line = 0; line < box->lines.count; line += KERNELS_AT_ONCE)
        for (ptrdiff_t lane = 0; lane < box->lanes.count; lane += DC_LANES) {
            dc_range lines = {box->lines.first + line, dc_min(box->lines.count - line, KERNELS_AT_ONCE)};
            dc_range lanes = dc_after(box->lanes, lane);
            dc_planes planes = kernels_of(weights, box->group, lanes, lines);
            if (how == PACK_REVERSED) { /* a plane per channel, with a row per filter */
                dc_planes rows = kernels_of(weights, box->group, lines, lanes);
                planes = (dc_planes){rows.data, lanes.count, TAPS, lines.count, TAPS, rows.stride};
            }
            if (how != STORE) dc_planes_load(&planes, dc_whole(&planes), strip, DC_LANES);
            convert(weights, how != STORE, kernels,
                    (dc_view){view.data + line * view.line + lane, view.point, view.line}, lines.count);
            if (how == STORE) dc_planes_store(&planes, dc_whole(&planes), strip, DC_LANES, weights->mode);
        }
}

static void pack_kernels(const dc_operand *w, const dc_submatrix *box, dc_view view) {
    move_kernels(w, box, view, PACK);
}
static void pack_reversed(const dc_operand *w, const dc_submatrix *box, dc_view view) {
    move_kernels(w, box, view, PACK_REVERSED);
}
static void store_kernels(const dc_operand *w, const dc_submatrix *box, dc_view view) {
    move_kernels(w, box, view, STORE);
}

static void touch_kernels(const dc_operand *weights, const dc_submatrix *box, dc_ahead *ahead) {
    dc_touch_runs(kernels_of(weights, box->group, box->lanes, box->lines), ahead);
}

static void touch_reversed(const dc_operand *weights, const dc_submatrix *box, dc_ahead *ahead) {
    dc_touch_runs(kernels_of(weights, box->group, box->lines, box->lanes), ahead);
}

/* ---- The three passes. ---- */

static const dc_mover tiles_in = {pack_tiles, touch_tiles, 6, 7, 50 * DC_LANES};
static const dc_mover tiles_out = {store_tiles, touch_tiles, 6, 10, 30 * DC_LANES};
static const dc_mover kernels_in = {pack_kernels, touch_kernels, 2.5F, 0, 100};
static const dc_mover reversed_in = {pack_reversed, touch_reversed, 4, 0, 100};
static const dc_mover kernels_out = {store_kernels, touch_kernels, 2.5F, 0, 100};

static dc_product product_of(const dc_call *call, const dc_scheme *s) {
    const dc_geometry *g = call->geometry;
    dc_tiling y = dc_tiling_of(&g->y, s->tile, call->pass), x = dc_tiling_of(&g->x, s->tile, call->pass);
    ptrdiff_t count = g->batch * y.result.cells * x.result.cells;
    dc_product p;
    if (call->pass == DC_FORWARD)
        p = (dc_product){.size = {count, g->filters, g->channels},
                         .batched = DC_ROWS,
                         .operands = {dc_input_operand(call, &tiles_in, y.source, x.source),
                                      dc_weight_operand(call, &kernels_in),
                                      dc_output_operand(call, &tiles_out, y.result, x.result)}};
    else if (call->pass == DC_BACKWARD_INPUT)
        p = (dc_product){.size = {count, g->channels, g->filters},
                         .batched = DC_ROWS,
                         .operands = {dc_output_operand(call, &tiles_in, y.source, x.source),
                                      dc_weight_operand(call, &reversed_in),
                                      dc_input_operand(call, &tiles_out, y.result, x.result)}};
    else
        p = (dc_product){.size = {g->channels, g->filters, count},
                         .batched = DC_DEPTH,
                         .a_transposed = true,
                         .operands = {dc_input_operand(call, &tiles_in, y.source, x.source),
                                      dc_output_operand(call, &tiles_in, y.result, x.result),
                                      dc_weight_operand(call, &kernels_out)}};
    for (int o = 0; o < DC_OPERANDS; o++) p.operands[o].transform = s->transforms[call->pass][o];
    p.points =
        dc_square_transforms[p.operands[DC_A].transform].out * dc_square_transforms[p.operands[DC_A].transform].out;
    return dc_product_for(call, p);
}

static bool plan(const dc_call *call, const dc_machine *machine, dc_schedule *out) {
    ptrdiff_t fewest = PTRDIFF_MAX;
    out->cycles = INFINITY;
    for (int i = 0; i < DC_SCHEMES; i++) {
        if (!dc_scheme_applies(&dc_schemes[i], call->geometry)) continue;
        dc_product p = product_of(call, &dc_schemes[i]);
        ptrdiff_t products = p.points * p.size[p.batched];
        if (products >= fewest) continue; /* a larger tile has nothing else to offer */
        fewest = products;
        dc_schedule schedule = dc_schedule_product(&p, machine);
        if (schedule.cycles < out->cycles) *out = schedule, out->scheme = i;
    }
    return out->cycles < INFINITY;
}

static void run(const dc_call *call, const dc_schedule *schedule) {
    dc_product p = product_of(call, &dc_schemes[schedule->scheme]);
    dc_product_run(&p, schedule, call->scratch);
}

const dc_method DC_ISA(dc_winograd) = {plan, run};
