#include "conv/nhwc/depthwise.h"

#include "base/parallel.h"
#include "conv/nhwc/finish.h"
#include "conv/nhwc/multiply.h"
#include "conv/nhwc/passes.h"
#include "simd/transpose.h"

/* The position in the other map that a tap joins to this one, or -1. */
static ptrdiff_t other_position(const dc_axis *axis, bool reversed, ptrdiff_t position, ptrdiff_t tap) {
    ptrdiff_t offset = axis->origin + tap * axis->tap_step;
    if (!reversed)
        return position * axis->step + offset < axis->extent ? dc_max(position * axis->step + offset, -1) : -1;
    ptrdiff_t distance = position - offset;
    return distance < 0 || distance % axis->step || distance / axis->step >= axis->cells ? -1 : distance / axis->step;
}

static void run_pixels(const dc_depthwise_row *r, const dc_map *other, ptrdiff_t image, ptrdiff_t y, ptrdiff_t width,
                       float *taps) {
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

/* Gives a map's rows. Where one of the three pointers is set, the map does not hold them yet: each is worked out once,
 * and the last few are kept. */
typedef struct rows {
    const dc_map *map;
    const dc_finish *finish;
    const dc_unfinish *unfinish;
    const dc_nhwc_product *maker;
    float *cache;
    ptrdiff_t pitch, slots, slot_floats, held[DC_MOST_BLOCK_TAPS];
} rows;

/* Completes `r`, and takes its cache, if it needs one, off the front of `room`. */
static rows rows_of(const dc_geometry *g, rows r, float **room) {
    r.pitch = r.map->pitch;
    if (!r.finish && !r.unfinish && !r.maker) return r;
    r.cache = *room;
    r.pitch = dc_pitch_for(r.map->channels);
    r.slots = g->y.taps;
    r.slot_floats = dc_row_cache_floats(g, r.map->width) / r.slots;
    for (ptrdiff_t i = 0; i < r.slots; i++) r.held[i] = -1;
    *room += dc_row_cache_floats(g, r.map->width);
    return r;
}

static void make_row(const dc_nhwc_product *maker, dc_range pixels, dc_matrices to) {
    dc_ahead ahead;
    ahead.count = 0;
    dc_list_lines(&ahead, dc_pixel_rows(&maker->source.map, (dc_range){pixels.first + pixels.count, pixels.count}));
    dc_multiply_rows(maker, dc_pixels_from(&maker->source.map, pixels.first), to, pixels.count, &ahead);
}

/* Rows count through the batch. */
static float *row_at(rows *r, ptrdiff_t index) {
    dc_range pixels = {index * r->map->width, r->map->width};
    if (!r->cache) return r->map->data + pixels.first * r->pitch;
    float *row = r->cache + index % r->slots * r->slot_floats;
    if (r->held[index % r->slots] == index) return row;
    r->held[index % r->slots] = index;
    if (r->maker)
        make_row(r->maker, pixels, (dc_matrices){.data = row, .row_step = r->pitch});
    else if (r->finish)
        dc_activate_into(r->finish, r->map, pixels, row, r->pitch);
    else
        dc_denormalise_into(r->unfinish, pixels, row, r->pitch);
    return row;
}

static void run_row(const dc_nhwc_call *call, rows *own, rows *other, ptrdiff_t index, ptrdiff_t part) {
    const dc_geometry *g = &call->plan->geometry;
    bool in_blocks = dc_depthwise_has_blocks(g);
    dc_matrix taps = packed_taps(g, call->pass == DC_BACKWARD_WEIGHTS ? sums_of(call, part) : call->packed);
    ptrdiff_t image = index / own->map->height, y = index % own->map->height, width = own->map->width;
    dc_depthwise_row r;
    r.call = call;
    r.finish = in_blocks && dc_finishes_in_registers(&call->finish) ? &call->finish : NULL;
    r.pixel = index * width;
    r.own = row_at(own, index);
    r.own_pitch = own->pitch;
    r.other_pitch = other->pitch;
    r.other_width = other->map->width;
    r.channels = dc_padded(g->groups);
    r.tap_step = taps.pitch;
    r.count = 0;
    for (ptrdiff_t i = 0; in_blocks && i < g->y.taps; i++) {
        ptrdiff_t at = other_position(&g->y, call->pass == DC_BACKWARD_INPUT, y, i);
        if (at < 0) continue;
        r.others[r.count] = row_at(other, image * other->map->height + at);
        r.taps[r.count++] = taps.data + i * g->x.taps * taps.pitch;
    }
    if (in_blocks)
        dc_depthwise_blocks(&r, width);
    else
        run_pixels(&r, other->map, image, y, width, taps.data);
    if (call->pass == DC_FORWARD && !r.finish)
        dc_finish_patch(&call->finish, own->map, (dc_patch){r.pixel, width, 1, {0, g->groups}}, part);
}

/* A task's rows of the map that the pass walks. A weight gradient's sums start from zero. */
static dc_range start_part(const dc_nhwc_call *call, const dc_map *own, ptrdiff_t part) {
    dc_matrix taps = packed_taps(&call->plan->geometry, NULL);
    if (call->pass == DC_BACKWARD_WEIGHTS)
        memset(sums_of(call, part), 0, (size_t)(taps.rows * taps.pitch) * sizeof(float));
    return dc_part((dc_range){0, own->batch * own->height}, 1, call->plan->schedules[call->pass].cell_parts, part);
}

static void run_parts(const void *context, int worker, dc_queue *queue) {
    const dc_nhwc_call *call = context;
    const dc_geometry *g = &call->plan->geometry;
    float *room = dc_own_scratch(call, worker);
    const dc_nhwc_call *before = call->input_maker;
    dc_nhwc_product maker;
    if (before) maker = dc_nhwc_product_of(before, &before->plan->schedules[DC_FORWARD], DC_LANES, 0);
    rows x = rows_of(g, (rows){.map = &call->x, .finish = call->input_finish, .maker = before ? &maker : NULL}, &room);
    rows y = rows_of(g, (rows){.map = &call->y}, &room);
    rows *own = call->pass == DC_BACKWARD_INPUT ? &x : &y, *other = own == &x ? &y : &x;
    for (ptrdiff_t part; (part = dc_take(queue)) >= 0;) {
        dc_range mine = start_part(call, own->map, part);
        for (ptrdiff_t i = mine.first; i < mine.first + mine.count; i++) run_row(call, own, other, i, part);
    }
}

/* Each row of dz gives its share of the weight gradient, and then the rows of dx that start at it. */
static void stream_parts(const void *context, int worker, dc_queue *queue) {
    const dc_nhwc_stream *s = context;
    const dc_geometry *g = &s->dw.plan->geometry;
    ptrdiff_t sums =
        dc_parts_each(&s->dw.plan->schedules[DC_BACKWARD_WEIGHTS]) * tap_count(g) * dc_staggered(g->groups);
    float *room = dc_own_scratch(&s->dw, worker) + sums;
    rows x = rows_of(g, (rows){.map = &s->dw.x, .finish = s->dw.input_finish}, &room);
    rows dz = rows_of(g, (rows){.map = &s->dw.y, .unfinish = s->output}, &room);
    rows dx = rows_of(g, (rows){.map = &s->dx.x}, &room);
    for (ptrdiff_t part; (part = dc_take(queue)) >= 0;) {
        dc_range mine = start_part(&s->dw, &s->dw.y, part);
        for (ptrdiff_t i = mine.first; i < mine.first + mine.count; i++) {
            run_row(&s->dw, &dz, &x, i, part);
            ptrdiff_t top = i / g->y.cells * g->y.extent, first = i % g->y.cells * g->y.step;
            for (ptrdiff_t y = first; s->dx.x.data && y < dc_min(first + g->y.step, g->y.extent); y++) {
                run_row(&s->dx, &dx, &dz, top + y, part);
                dc_deactivate_input(s, (dc_range){(top + y) * g->x.extent, g->x.extent}, part);
            }
        }
    }
}

static dc_matrix kernels_of(const dc_nhwc_call *call) {
    const dc_geometry *g = &call->plan->geometry;
    return (dc_matrix){call->weights, g->groups, tap_count(g), tap_count(g)};
}

void dc_pack_depthwise(const dc_nhwc_call *call) {
    dc_transpose(kernels_of(call), packed_taps(&call->plan->geometry, call->packed), DC_OVERWRITE);
}

static void add_sums(const dc_nhwc_call *call) {
    const dc_nhwc_schedule *s = &call->plan->schedules[call->pass];
    dc_matrix sums = packed_taps(&call->plan->geometry, sums_of(call, 0));
    for (ptrdiff_t part = 1; part < s->cell_parts; part++) {
        const float *other = sums_of(call, part);
        for (ptrdiff_t i = 0; i < sums.rows * sums.pitch; i++) sums.data[i] += other[i];
    }
    sums.columns = call->plan->geometry.groups;
    dc_transpose(sums, kernels_of(call), DC_ACCUMULATE);
}

void dc_run_depthwise(const dc_nhwc_call *call) {
    const dc_nhwc_schedule *s = &call->plan->schedules[call->pass];
    dc_share_out(s->workers, s->cell_parts, run_parts, call);
    if (call->pass == DC_BACKWARD_WEIGHTS) add_sums(call);
}

void dc_stream_depthwise(const dc_nhwc_stream *stream) {
    const dc_nhwc_schedule *s = &stream->dw.plan->schedules[DC_BACKWARD_WEIGHTS];
    dc_share_out(s->workers, s->cell_parts, stream_parts, stream);
    add_sums(&stream->dw);
}
