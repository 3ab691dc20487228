#include "conv/nhwc/product.h"

#include "conv/tilings.h"

float dc_outside_pixel[DC_NHWC_MOST_CHANNELS + DC_LINE_FLOATS];

/* The fewest groups that together fill whole vectors on both sides. */
static ptrdiff_t groups_to_merge(const dc_geometry *g, ptrdiff_t lanes) {
    ptrdiff_t unit = dc_max(lanes, DC_CHANNEL_STEP);
    for (ptrdiff_t count = 1; count <= unit && count < g->groups; count++)
        if (g->groups % count == 0 && count * g->channels % unit == 0 && count * g->filters % unit == 0) return count;
    return g->groups;
}

ptrdiff_t dc_nhwc_phases(const dc_nhwc_call *call, const dc_nhwc_schedule *schedule) {
    const dc_geometry *g = &call->plan->geometry;
    bool has_phases = call->pass == DC_BACKWARD_INPUT && schedule->method == DC_GATHERED;
    return has_phases ? dc_phase_count(&g->y) * dc_phase_count(&g->x) : 1;
}

/* A kernel that keeps the size, sliding over `images` maps with a pixel between each two. */
static dc_axis joined(dc_axis axis, ptrdiff_t images) {
    axis.extent += (images - 1) * (axis.extent + 1);
    axis.cells += (images - 1) * (axis.cells + 1);
    return axis;
}

/* The sheet of the whole batch that takes the fewest tiles, if that is clearly fewer than one image at a time. Outside
 * training, an image's results must not depend on the others, even in their rounding. */
static void choose_sheet(dc_side *side, const dc_nhwc_plan *plan, ptrdiff_t tile) {
    enum { MOST_ACROSS = 8 };
    const dc_geometry *g = &plan->geometry;
    if (plan->packing != DC_PACKED_EACH_PASS || g->x.step != 1 || g->y.origin != -1 || g->x.origin != -1) return;
    ptrdiff_t fewest = g->batch * dc_ceil_div(g->y.cells, tile) * dc_ceil_div(g->x.cells, tile);
    for (ptrdiff_t across = 1; across <= dc_min(g->batch, MOST_ACROSS); across++) {
        if (g->batch % across) continue;
        ptrdiff_t down = g->batch / across;
        ptrdiff_t tiles = dc_ceil_div(joined(g->y, down).cells, tile) * dc_ceil_div(joined(g->x, across).cells, tile);
        if (tiles * 32 > fewest * 31) continue;
        fewest = tiles;
        side->down = down;
        side->across = across;
    }
}

static void lay_tiles(dc_nhwc_product *p) {
    const dc_geometry *g = &p->call->plan->geometry;
    const dc_scheme *scheme = &dc_schemes[p->schedule->scheme];
    dc_pass pass = p->call->pass;
    choose_sheet(&p->result, p->call->plan, scheme->tile);
    p->source.down = p->result.down;
    p->source.across = p->result.across;
    dc_axis rows = joined(g->y, p->result.down), columns = joined(g->x, p->result.across);
    dc_tiling y = dc_tiling_of(&rows, scheme->tile, pass), x = dc_tiling_of(&columns, scheme->tile, pass);
    p->source.y = y.source;
    p->source.x = x.source;
    p->result.y = y.result;
    p->result.x = x.result;
    const int *transforms = scheme->transforms[pass];
    p->source.transform = transforms[0];
    p->weight_transform = transforms[pass == DC_BACKWARD_WEIGHTS ? 2 : 1];
    p->result.transform = transforms[pass == DC_BACKWARD_WEIGHTS ? 1 : 2];
    p->points = p->weight_points = dc_scheme_points(scheme) * dc_scheme_points(scheme);
    if (scheme->stride == 1) return;
    p->weight_transform = pass == DC_BACKWARD_WEIGHTS ? distinct_filter_back_id : distinct_filter_id;
    p->weight_points = 6 * 6;
}

static void lay_phase(dc_nhwc_product *p, ptrdiff_t phase) {
    const dc_geometry *g = &p->call->plan->geometry;
    dc_phase y = dc_phase_of(&g->y, phase / dc_phase_count(&g->x)),
             x = dc_phase_of(&g->x, phase % dc_phase_count(&g->x));
    p->source.y = y.dy;
    p->source.x = x.dy;
    p->result.y = y.dx;
    p->result.x = x.dx;
    p->tap_y = (dc_taps){y.first_tap, y.tap_step, y.dy.taps};
    p->tap_x = (dc_taps){x.first_tap, x.tap_step, x.dy.taps};
}

dc_nhwc_product dc_nhwc_product_of(const dc_nhwc_call *call, const dc_nhwc_schedule *schedule, ptrdiff_t lanes,
                                   ptrdiff_t phase) {
    const dc_geometry *g = &call->plan->geometry;
    ptrdiff_t merged = groups_to_merge(g, lanes);
    dc_side x = {.map = call->x, .y = g->y, .x = g->x, .down = 1, .across = 1, .channels = merged * g->channels};
    dc_side y = {.map = call->y,
                 .y = dc_axis_plain(g->y.cells),
                 .x = dc_axis_plain(g->x.cells),
                 .down = 1,
                 .across = 1,
                 .channels = merged * g->filters};
    bool reversed = call->pass == DC_BACKWARD_INPUT;
    dc_nhwc_product p = {.call = call,
                         .schedule = schedule,
                         .source = reversed ? y : x,
                         .result = reversed ? x : y,
                         .lanes = lanes,
                         .groups = g->groups / merged,
                         .points = 1,
                         .weight_points = 1,
                         .tap_y = {0, 1, g->y.taps},
                         .tap_x = {0, 1, g->x.taps}};
    if (schedule->method == DC_WINOGRAD)
        lay_tiles(&p);
    else if (reversed)
        lay_phase(&p, phase);
    p.cells = g->batch / (p.result.down * p.result.across) * p.result.y.cells * p.result.x.cells;
    p.depth = p.source.channels * (schedule->method == DC_WINOGRAD ? 1 : p.tap_y.count * p.tap_x.count);
    p.group_panels = dc_ceil_div(dc_padded(p.result.channels), schedule->panel);
    p.panels = p.groups * p.group_panels;
    return p;
}

/* A copy may run a vector past the end of a row. */
static dc_matrices source_shape(const dc_nhwc_product *p, ptrdiff_t cells) {
    if (p->schedule->method == DC_WINOGRAD || p->schedule->method == DC_POINTWISE)
        return dc_matrices_for(cells, p->groups * p->depth);
    if (p->schedule->method == DC_GATHERED) return dc_matrices_for(cells, p->groups * p->depth + DC_LINE_FLOATS);
    dc_matrices transposed = dc_matrices_for(p->depth, cells);
    return (dc_matrices){.point_step = transposed.point_step, .row_step = 1, .column_step = transposed.row_step};
}

static void place(dc_nhwc_layout *layout, dc_block_room *room, dc_matrices shape, ptrdiff_t copies, bool shared) {
    ptrdiff_t *used = shared ? &layout->scratch : &layout->own_scratch;
    *room = (dc_block_room){.shape = shape, .offset = *used, .floats = copies * shape.point_step, .shared = shared};
    *used += room->floats;
}

/* A block of weights is its panels one after another, each with a row for each step of the depth. */
static void lay_out_results(const dc_nhwc_product *p, dc_nhwc_layout *l) {
    const dc_nhwc_schedule *s = p->schedule;
    bool shared = s->shares_source;
    if (!dc_source_in_place(p))
        place(l, &l->source, source_shape(p, s->cells * (shared ? s->cell_parts : 1)), p->points, shared);
    if (!dc_result_in_place(p)) place(l, &l->result, dc_matrices_for(s->cells, s->panels * s->panel), p->points, false);
    dc_matrices weights = {.point_step = dc_staggered(s->panels * s->depth * s->panel), .row_step = s->panel};
    if (s->packs_ahead) {
        l->weights = (dc_block_room){.shape = weights, .floats = p->weight_points * weights.point_step};
        l->packed = l->weights.floats * dc_ceil_div(p->panels, s->panels) * dc_max(dc_ceil_div(p->depth, s->depth), 1);
    } else {
        place(l, &l->weights, weights, p->weight_points, false);
    }
}

/* By columns, a task makes one block of the gradient from shared copies. Otherwise it makes all of the gradient from a
 * part of the cells, and the parts are added afterwards. */
static void lay_out_weight_gradient(const dc_nhwc_product *p, dc_nhwc_layout *l) {
    const dc_nhwc_schedule *s = p->schedule;
    ptrdiff_t columns = dc_padded(p->groups * p->result.channels);
    if (!dc_source_in_place(p)) place(l, &l->source, source_shape(p, s->cells), p->points, s->by_columns);
    if (!dc_result_in_place(p) || s->streams)
        place(l, &l->result, dc_matrices_for(s->cells, columns), p->points, s->by_columns);
    if (s->by_columns)
        place(l, &l->weights, dc_matrices_for(s->depth, s->panels * s->panel), p->weight_points, false);
    else
        place(l, &l->weights, dc_matrices_for(p->depth, columns), p->weight_points * dc_parts_each(s), false);
}

dc_nhwc_layout dc_nhwc_layout_of(const dc_nhwc_product *p) {
    ptrdiff_t pixel = dc_staggered(p->groups * dc_max(p->source.channels, p->result.channels) + DC_LINE_FLOATS);
    dc_nhwc_layout l = {.own_scratch = pixel};
    if (p->call->pass == DC_BACKWARD_WEIGHTS)
        lay_out_weight_gradient(p, &l);
    else
        lay_out_results(p, &l);
    return l;
}
