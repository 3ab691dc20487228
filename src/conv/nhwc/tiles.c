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

/* One axis of a sheet: `images` maps of `extent` pixels, with a line between each two. */
typedef struct sheet_axis {
    ptrdiff_t extent, images;
    ptrdiff_t pixel_step, image_step; /* in pixels of the batch */
} sheet_axis;

static sheet_axis sheet_rows(const dc_side *s) {
    return (sheet_axis){s->map.height, s->down, s->map.width, s->across * dc_map_area(&s->map)};
}

static sheet_axis sheet_columns(const dc_side *s) {
    return (sheet_axis){s->map.width, s->across, 1, dc_map_area(&s->map)};
}

static ptrdiff_t first_pixel(const dc_side *s, dc_cell_run run) {
    return run.image * s->down * s->across * dc_map_area(&s->map);
}

/* Takes the positions that lie in one image off the front of a range. Returns their first pixel, with a count of 0 if
 * there are none, and puts their first position in `position`. */
static dc_range take_stretch(sheet_axis axis, dc_range *positions, ptrdiff_t *position) {
    ptrdiff_t end = positions->first + positions->count, at = dc_max(positions->first, 0);
    ptrdiff_t image = axis.images == 1 ? at >= axis.extent : (at + 1) / (axis.extent + 1),
              start = image * (axis.extent + 1);
    at = *position = dc_max(at, start);
    ptrdiff_t count = image < axis.images ? dc_max(dc_min(end, start + axis.extent) - at, 0) : 0;
    *positions = (dc_range){at + count, end - at - count};
    return (dc_range){image * axis.image_step + (at - start) * axis.pixel_step, count};
}

/* How many floats into the sheet each position is, or -1 for one that is in no image. */
static void find_offsets(sheet_axis axis, dc_range positions, ptrdiff_t pitch, ptrdiff_t offsets[DC_LONGEST_SIDE]) {
    for (int i = 0; i < DC_LONGEST_SIDE; i++) offsets[i] = -1;
    for (ptrdiff_t first = positions.first, at; positions.count > 0;) {
        dc_range stretch = take_stretch(axis, &positions, &at);
        if (stretch.count == 0) break;
        for (ptrdiff_t i = 0; i < stretch.count; i++)
            offsets[at - first + i] = (stretch.first + i * axis.pixel_step) * pitch;
    }
}

static void transform_run(const dc_side *s, dc_cell_run run, float *outside, ptrdiff_t row_step, tile *t) {
    const ptrdiff_t side = s->x.taps, pitch = s->map.pitch;
    ptrdiff_t rows[DC_LONGEST_SIDE], columns[DC_LONGEST_SIDE];
    find_offsets(sheet_rows(s), (dc_range){s->y.origin + run.y * s->y.step, side}, pitch, rows);
    float *sheet = s->map.data + first_pixel(s, run) * pitch;
    for (ptrdiff_t cell = run.x.first; cell < run.x.first + run.x.count; cell++, t->points += row_step) {
        find_offsets(sheet_columns(s), (dc_range){s->x.origin + cell * s->x.step, side}, pitch, columns);
        for (ptrdiff_t i = 0; i < side; i++)
            for (ptrdiff_t j = 0; j < side; j++)
                t->pixels[i * side + j] = (rows[i] | columns[j]) < 0 ? outside : sheet + rows[i] + columns[j];
        transforms[s->transform](t);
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
        transform_run(side, run, dc_outside_pixel, to.row_step, &t);
        cells = dc_after(cells, run.x.count);
    }
}

/* A patch for each image that the tiles reach. */
static void finish_run(const dc_finish *finish, const dc_side *s, dc_cell_run run, dc_range channels, ptrdiff_t part) {
    ptrdiff_t unused;
    dc_range rows = {run.y * s->y.step, s->y.step};
    for (dc_range down; (down = take_stretch(sheet_rows(s), &rows, &unused)).count > 0;) {
        dc_range columns = {run.x.first * s->x.step, run.x.count * s->x.step};
        for (dc_range across; (across = take_stretch(sheet_columns(s), &columns, &unused)).count > 0;) {
            dc_patch patch = {first_pixel(s, run) + down.first + across.first, across.count, down.count, channels};
            dc_finish_patch(finish, &s->map, patch, part);
        }
    }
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
        transform_run(side, run, waste, from.row_step, &t);
        if (p->call->pass == DC_FORWARD) finish_run(&p->call->finish, side, run, channels, part);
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
