#include "conv/planes.h"

#include "simd/activate.h"

#include <stdint.h>
#include <string.h>

/* The part of a region that exists, as runs that are contiguous in the planes: one per row, or a single one where
 * whole rows follow each other. Narrow maps then fill their vectors too. */
typedef struct overlap {
    dc_range y, x;
    ptrdiff_t runs, length;
    ptrdiff_t start; /* in a plane */
} overlap;

static dc_range clip(dc_range range, ptrdiff_t extent) {
    ptrdiff_t first = dc_max(range.first, 0);
    return (dc_range){first, dc_max(dc_min(range.first + range.count, extent) - first, 0)};
}

DC_INLINE overlap overlap_of(const dc_planes *planes, dc_region region) {
    overlap o = {.y = clip(region.y, planes->height), .x = clip(region.x, planes->width)};
    if (o.x.count == 0 || o.y.count == 0) return (overlap){0};
    bool joined = o.x.count == planes->pitch;
    o.runs = joined ? 1 : o.y.count;
    o.length = joined ? o.y.count * o.x.count : o.x.count;
    o.start = o.y.first * planes->pitch + o.x.first;
    return o;
}

/* Walks the strip's pixels that exist. */
typedef struct cursor {
    float *at;
    ptrdiff_t left; /* in this row */
    ptrdiff_t width, step, gap;
} cursor;

DC_INLINE cursor cursor_of(const overlap *o, dc_region region, const float *strip, ptrdiff_t step) {
    ptrdiff_t first = (o->y.first - region.y.first) * region.x.count + o->x.first - region.x.first;
    return (cursor){(float *)strip + first * step, o->x.count, o->x.count, step, (region.x.count - o->x.count) * step};
}

DC_INLINE float *advance(cursor *c, ptrdiff_t pixels) {
    float *at = c->at;
    c->at += pixels * c->step, c->left -= pixels;
    if (c->left == 0) c->left = c->width, c->at += c->gap;
    return at;
}

static void zero_margins(const overlap *o, dc_region region, float *strip, ptrdiff_t step) {
    ptrdiff_t width = region.x.count, left = o->x.first - region.x.first;
    if (o->x.count == width && o->y.count == region.y.count) return;
    for (ptrdiff_t r = 0; r < region.y.count; r++, strip += width * step) {
        ptrdiff_t y = region.y.first + r;
        bool exists = y >= o->y.first && y < o->y.first + o->y.count;
        for (ptrdiff_t x = 0; x < (exists ? left : width); x++) dc_vstore(strip + x * step, dc_vzero());
        for (ptrdiff_t x = exists ? left + o->x.count : width; x < width; x++) dc_vstore(strip + x * step, dc_vzero());
    }
}

/* One square of planes by pixels. With constant counts the tests fold away. */
DC_INLINE void load_square(const float *from, ptrdiff_t stride, ptrdiff_t planes, ptrdiff_t pixels, cursor *c) {
    dc_vec v[DC_LANES];
    dc_mask mask = dc_vmask(dc_lane_bits(0, pixels));
    DC_UNROLL
    for (int i = 0; i < DC_LANES; i++, from += stride)
        v[i] = i >= planes ? dc_vzero() : pixels == DC_LANES ? dc_vload(from) : dc_vload_masked(from, mask);
    dc_vtranspose(v);
    if (pixels <= c->left) {
        float *to = advance(c, pixels);
        DC_UNROLL
        for (int i = 0; i < DC_LANES; i++, to += c->step)
            if (i < pixels) dc_vstore(to, v[i]);
    } else {
        DC_UNROLL
        for (int i = 0; i < DC_LANES; i++)
            if (i < pixels) dc_vstore(advance(c, 1), v[i]);
    }
}

DC_INLINE void store_square(float *to, ptrdiff_t stride, ptrdiff_t planes, ptrdiff_t pixels, cursor *c, dc_write mode) {
    dc_vec v[DC_LANES];
    if (pixels <= c->left) {
        const float *from = advance(c, pixels);
        DC_UNROLL
        for (int i = 0; i < DC_LANES; i++, from += c->step) v[i] = i < pixels ? dc_vload(from) : dc_vzero();
    } else {
        DC_UNROLL
        for (int i = 0; i < DC_LANES; i++) v[i] = i < pixels ? dc_vload(advance(c, 1)) : dc_vzero();
    }
    dc_vtranspose(v);
    dc_mask mask = dc_vmask(dc_lane_bits(0, pixels));
    if (mode == DC_ACCUMULATE) {
        const float *old = to;
        DC_UNROLL
        for (int i = 0; i < DC_LANES; i++, old += stride)
            if (i < planes) v[i] += pixels == DC_LANES ? dc_vload(old) : dc_vload_masked(old, mask);
    }
    DC_UNROLL
    for (int i = 0; i < DC_LANES; i++, to += stride) {
        if (i < planes && pixels == DC_LANES) dc_vstore(to, v[i]);
        if (i < planes && pixels != DC_LANES) dc_vstore_masked(to, mask, v[i]);
    }
}

DC_INLINE void move_square(bool load, float *data, ptrdiff_t stride, ptrdiff_t planes, ptrdiff_t pixels, cursor *c,
                           dc_write mode) {
    if (load)
        load_square(data, stride, planes, pixels, c);
    else
        store_square(data, stride, planes, pixels, c, mode);
}

DC_INLINE void move(bool load, const dc_planes *planes, ptrdiff_t count, const overlap *o, cursor c, dc_write mode) {
    ptrdiff_t stride = planes->stride, pitch = planes->pitch, rest = o->length % DC_LANES, whole = o->length - rest;
    float *data = planes->data + o->start;
    for (ptrdiff_t run = 0; run < o->runs; run++, data += pitch) {
        for (ptrdiff_t i = 0; i < whole; i += DC_LANES) move_square(load, data + i, stride, count, DC_LANES, &c, mode);
        if (rest > 0) move_square(load, data + whole, stride, count, rest, &c, mode);
    }
}

DC_INLINE void move_region(bool load, const dc_planes *planes, dc_region region, float *strip, ptrdiff_t step,
                           dc_write mode) {
    overlap o = overlap_of(planes, region);
    if (load) zero_margins(&o, region, strip, step);
    if (o.runs == 0) return;
    cursor c = cursor_of(&o, region, strip, step);
    if (planes->count >= DC_LANES)
        move(load, planes, DC_LANES, &o, c, mode);
    else
        move(load, planes, planes->count, &o, c, mode);
}

void dc_planes_load(const dc_planes *planes, dc_region region, float *strip, ptrdiff_t step) {
    move_region(true, planes, region, strip, step, DC_OVERWRITE);
}

void dc_planes_store(const dc_planes *planes, dc_region region, const float *strip, ptrdiff_t step, dc_write mode) {
    move_region(false, planes, region, (float *)strip, step, mode);
}

/* Adds `rows` runs of `floats`, `stride` apart, or as many of them as there is room for. */
DC_INLINE void list_lines(dc_ahead *ahead, const float *data, ptrdiff_t floats, ptrdiff_t rows, ptrdiff_t stride) {
    enum { LINE = DC_LINE_FLOATS * sizeof(float), BATCH = (DC_LANES + 1) / 2 };
    typedef uintptr_t addresses __attribute__((vector_size(BATCH * sizeof(uintptr_t))));
    addresses offsets;
    for (int i = 0; i < BATCH; i++) offsets[i] = (uintptr_t)i * LINE;
    if (floats == stride) floats *= rows, rows = 1;
    ptrdiff_t count = ahead->count;
    for (; rows > 0 && count < DC_AHEAD_LINES; rows--, data += stride) {
        uintptr_t first = (uintptr_t)data / LINE, last = (uintptr_t)(data + floats - 1) / LINE;
        ptrdiff_t end = dc_min(count + (ptrdiff_t)(last - first) + 1, DC_AHEAD_LINES);
        /* Whole vectors of addresses; the next row overwrites the excess. */
        for (addresses batch = offsets + first * LINE; count < end; count += BATCH, batch += BATCH * LINE)
            memcpy(&ahead->lines[count], &batch, sizeof batch);
        count = end;
    }
    ahead->count = count;
}

void dc_planes_touch(const dc_planes *planes, dc_region region, dc_ahead *ahead) {
    overlap o = overlap_of(planes, region);
    if (o.runs == 1)
        list_lines(ahead, planes->data + o.start, o.length, planes->count, planes->stride);
    else
        for (ptrdiff_t i = 0; i < planes->count; i++)
            list_lines(ahead, planes->data + i * planes->stride + o.start, o.length, o.runs, planes->pitch);
}

static dc_vec per_filter(const float *values, dc_range filters, ptrdiff_t step) {
    if (step == 1) return dc_vload_first(values + filters.first, filters.count);
    float lanes[DC_LANES] = {0};
    for (ptrdiff_t i = 0; i < dc_min(filters.count, DC_LANES); i++) lanes[i] = values[filters.first + i * step];
    return dc_vload(lanes);
}

void dc_strip_finish(const dc_epilogue *epilogue, dc_range filters, ptrdiff_t step, float *strip, ptrdiff_t pixels) {
    if (!epilogue) return;
    dc_activate_span(epilogue->activation, epilogue->scale ? per_filter(epilogue->scale, filters, step) : dc_vsplat(1),
                     per_filter(epilogue->shift, filters, step), strip, strip, pixels * DC_LANES);
}
