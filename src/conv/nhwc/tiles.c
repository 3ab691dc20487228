/* Winograd's transforms, straight from and to a map. A tile is a table of its pixels, in which those outside the map
 * point to zeros or to waste, so the edges need no code of their own. */
#include "conv/nhwc/cells.h"

#include "base/parallel.h"
#include "conv/nhwc/finish.h"
#include "conv/squares.h"
#include "conv/tilings.h"

typedef struct tile {
    float *pixels[DC_LONGEST_SIDE * DC_LONGEST_SIDE];
    dc_range channels;
    float *points;              /* at the first of those channels */
    ptrdiff_t point_step, next; /* from one point, and from one tile's pixels, to the next */
    bool adds;
} tile;

/* Each access to a pixel also asks for a later one, since up to 81 streams are more than a CPU follows by itself. */
DC_INLINE dc_vec load_pixel(const float *pixel, ptrdiff_t c, ptrdiff_t later) {
    dc_vprefetch(pixel + later);
    return dc_vload(pixel + c);
}

DC_INLINE void store_pixel(float *pixel, ptrdiff_t c, ptrdiff_t later, dc_vec v, ptrdiff_t left, bool adds) {
    dc_vprefetch(pixel + later);
    dc_vstore_padded(pixel + c, adds ? v + dc_vload_padded(pixel + c, left) : v, left);
}

/* Two lines on within this tile's channels, or else as far into the next tile. */
DC_INLINE ptrdiff_t later_than(const tile *t, ptrdiff_t c) {
    ptrdiff_t later = c + dc_min(2 * DC_LINE_FLOATS, t->channels.count);
    return later < t->channels.first + t->channels.count ? later : later - t->channels.count + t->next;
}

#define DEFINE_READ(name, function, size, in, out)                                                                     \
    static void read_##name(const tile *t) {                                                                           \
        const ptrdiff_t step = t->point_step, first = t->channels.first, end = first + t->channels.count;              \
        for (ptrdiff_t c = first; c < end; c += DC_LANES) {                                                            \
            ptrdiff_t later = later_than(t, c);                                                                        \
            dc_walk to = {.next_line = t->points + c - first, .step = step, .line_step = step * (out)};                \
            DC_TRANSFORM_SQUARE(function, size, in, out, load_pixel(t->pixels[i * (in) + j], c, later),                \
                                dc_vstore(dc_walk_on(&to, j), result[j]))                                              \
        }                                                                                                              \
    }

#define DEFINE_WRITE(name, function, size, in, out)                                                                    \
    DC_INLINE void write_##name##_as(const tile *t, bool adds) {                                                       \
        const ptrdiff_t step = t->point_step, first = t->channels.first, end = first + t->channels.count;              \
        for (ptrdiff_t c = first; c < end; c += DC_LANES) {                                                            \
            ptrdiff_t later = later_than(t, c);                                                                        \
            dc_walk from = {.next_line = t->points + c - first, .step = step * (in), .line_step = step};               \
            DC_TRANSFORM_SQUARE(function, size, in, out, dc_vload(dc_walk_on(&from, i)),                               \
                                store_pixel(t->pixels[i * (out) + j], c, later, result[j], end - c, adds))             \
        }                                                                                                              \
    }                                                                                                                  \
    static void write_##name(const tile *t) { t->adds ? write_##name##_as(t, true) : write_##name##_as(t, false); }

DC_EACH_IMAGE_TRANSFORM(DEFINE_READ)
DC_EACH_RESULT_TRANSFORM(DEFINE_WRITE)

#define READER(name, function, size, in, out) [name##_id] = read_##name,
#define WRITER(name, function, size, in, out) [name##_id] = write_##name,
static void (*const transforms[])(const tile *t) = {DC_EACH_IMAGE_TRANSFORM(READER) DC_EACH_RESULT_TRANSFORM(WRITER)};

static void find_pixels(const dc_side *s, dc_cell_run run, ptrdiff_t cell, float *outside, float **pixels) {
    ptrdiff_t top = s->y.origin + run.y * s->y.step, left = s->x.origin + cell * s->x.step, side = s->x.taps;
    ptrdiff_t first = dc_max(-left, 0), end = dc_min(side, s->map.width - left), pitch = s->map.pitch;
    for (ptrdiff_t y = top; y < top + side; y++, pixels += side) {
        ptrdiff_t j = 0;
        if (y >= 0 && y < s->map.height && first < end) {
            float *pixel = dc_map_pixel(&s->map, run.image, y, left + first);
            for (; j < first; j++) pixels[j] = outside;
            for (; j < end; j++, pixel += pitch) pixels[j] = pixel;
        }
        for (; j < side; j++) pixels[j] = outside;
    }
}

void dc_read_tiles(const dc_side *side, dc_range cells, dc_range channels, dc_matrices to) {
    tile t;
    t.channels = channels;
    t.next = side->x.step * side->map.pitch;
    t.points = to.data + channels.first;
    t.point_step = to.point_step;
    while (cells.count > 0) {
        dc_cell_run run = dc_first_run(side, cells);
        for (ptrdiff_t i = 0; i < run.x.count; i++, t.points += to.row_step) {
            find_pixels(side, run, run.x.first + i, dc_outside_pixel, t.pixels);
            transforms[side->transform](&t);
        }
        cells = dc_after(cells, run.x.count);
    }
}

/* Only a forward pass has a finish, and its tiles start inside the map. */
static dc_patch patch_of(const dc_side *s, dc_cell_run run, dc_range channels) {
    ptrdiff_t top = run.y * s->y.step, left = run.x.first * s->x.step;
    return (dc_patch){.first_pixel = (run.image * s->map.height + top) * s->map.width + left,
                      .width = dc_min(run.x.count * s->x.step, s->map.width - left),
                      .rows = dc_min(s->y.step, s->map.height - top),
                      .channels = channels};
}

void dc_write_tiles(const dc_nhwc_product *p, dc_range cells, dc_range channels, dc_matrices from, float *waste,
                    ptrdiff_t part) {
    const dc_side *side = &p->result;
    tile t;
    t.channels = channels;
    t.next = side->x.step * side->map.pitch;
    t.points = from.data;
    t.point_step = from.point_step;
    t.adds = p->call->mode == DC_ACCUMULATE;
    while (cells.count > 0) {
        dc_cell_run run = dc_first_run(side, cells);
        run.x.count = dc_min(run.x.count, 4); /* so that the finish finds them in L1 */
        for (ptrdiff_t i = 0; i < run.x.count; i++, t.points += from.row_step) {
            find_pixels(side, run, run.x.first + i, waste, t.pixels);
            transforms[side->transform](&t);
        }
        if (p->call->pass == DC_FORWARD)
            dc_finish_patch(&p->call->finish, &side->map, patch_of(side, run, channels), part);
        cells = dc_after(cells, run.x.count);
    }
}

enum { SHARED_CHANNELS = 128 };

typedef struct sharing {
    const dc_side *side;
    dc_range cells;
    dc_matrices to;
    ptrdiff_t per_cell;
} sharing;

static void share_piece(const void *context, ptrdiff_t piece) {
    const sharing *s = context;
    ptrdiff_t cell = piece / s->per_cell;
    dc_matrices to = s->to;
    to.data += cell * to.row_step;
    dc_range channels = dc_part((dc_range){0, s->side->map.channels}, DC_LINE_FLOATS, s->per_cell, piece % s->per_cell);
    dc_read_tiles(s->side, (dc_range){s->cells.first + cell, 1}, channels, to);
}

void dc_share_tiles(const dc_nhwc_product *p, const dc_side *side, dc_range cells, dc_matrices to) {
    int workers = p->schedule->workers;
    ptrdiff_t per_cell = cells.count >= 8 * workers ? 1 : dc_ceil_div(side->map.channels, SHARED_CHANNELS);
    dc_parallel(workers, cells.count * per_cell, share_piece, &(sharing){side, cells, to, per_cell});
}
