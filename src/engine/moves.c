#include "engine/moves.h"

#include "layers/elementwise.h"
#include "layers/split.h"
#include "simd/isa.h"
#include "simd/transpose.h"

DC_ISA_TABLE(dc_transposer, dc_transposers);

/* ---- Between the layouts. ---- */

enum { PIXELS_AT_ONCE = 64 };

typedef struct layout_job {
    dc_map from, to;
    dc_write mode;
} layout_job;

/* An item is up to PIXELS_AT_ONCE pixels of one image. */
static void convert_pixels(const void *data, size_t first, size_t end) {
    const layout_job *job = data;
    bool to_planar = dc_is_planar(&job->to);
    const dc_map *planar = to_planar ? &job->to : &job->from;
    const dc_map *last = to_planar ? &job->from : &job->to;
    ptrdiff_t area = dc_map_area(planar), per_image = dc_ceil_div(area, PIXELS_AT_ONCE);
    dc_transposer transpose = *dc_transposers[dc_isa_default()];
    for (ptrdiff_t item = (ptrdiff_t)first; item < (ptrdiff_t)end; item++) {
        ptrdiff_t image = item / per_image, pixel = item % per_image * PIXELS_AT_ONCE;
        ptrdiff_t count = dc_min(PIXELS_AT_ONCE, area - pixel);
        dc_matrix planes = {planar->data + image * planar->channels * area + pixel, planar->channels, count, area};
        dc_matrix pixels = {last->data + (image * area + pixel) * last->pitch, count, last->channels, last->pitch};
        if (to_planar)
            transpose(pixels, planes, job->mode);
        else
            transpose(planes, pixels, job->mode);
    }
}

static dc_status convert(dc_map from, dc_map to, dc_write mode) {
    ptrdiff_t items = from.batch * dc_ceil_div(dc_map_area(&from), PIXELS_AT_ONCE);
    size_t floats = 4 * (size_t)(dc_map_values(&from) / items);
    dc_split((size_t)items, floats, convert_pixels, &(layout_job){from, to, mode});
    return DC_OK;
}

static dc_status layout_forward(const dc_op *op) { return convert(op->inputs[0].x, op->y, DC_OVERWRITE); }

static dc_status layout_backward(const dc_op *op) {
    const dc_op_input *input = &op->inputs[0];
    return input->dx.data ? convert(op->dy, input->dx, input->mode) : DC_OK;
}

const dc_op_kind dc_layout_op = {.name = "layout", .forward = layout_forward, .backward = layout_backward};

/* ---- Routes. Either layout is a matrix, whose rows are its pixels or its images. ---- */

static dc_matrix matrix_of(const dc_map *map) {
    if (!dc_is_planar(map)) return (dc_matrix){map->data, dc_map_pixels(map), map->channels, map->pitch};
    ptrdiff_t length = map->channels * dc_map_area(map);
    return (dc_matrix){map->data, map->batch, length, length};
}

void dc_clear_map(const dc_map *map) {
    dc_matrix m = matrix_of(map);
    dc_zero_rows(m.data, (size_t)m.rows, (size_t)m.columns, (size_t)m.pitch);
}

static void copy_columns(dc_matrix from, ptrdiff_t first_from, dc_matrix to, ptrdiff_t first_to, ptrdiff_t count,
                         dc_write mode) {
    dc_slice slice = {.rows = (size_t)to.rows,
                      .length = (size_t)count,
                      .from_pitch = (size_t)from.pitch,
                      .to_pitch = (size_t)to.pitch};
    dc_copy_slice(slice, from.data + first_from, to.data + first_to, mode);
}

static dc_status route_forward(const dc_op *op) {
    const dc_route_part *parts = op->state;
    for (int i = 0; i < op->input_count; i++)
        copy_columns(matrix_of(&op->inputs[i].x), parts[i].from, matrix_of(&op->y), parts[i].to, parts[i].count,
                     DC_OVERWRITE);
    return DC_OK;
}

static dc_status route_backward(const dc_op *op) {
    const dc_route_part *parts = op->state;
    for (int i = 0; i < op->input_count; i++) {
        const dc_op_input *input = &op->inputs[i];
        if (!input->dx.data) continue;
        dc_matrix dx = matrix_of(&input->dx);
        if (input->mode == DC_OVERWRITE && parts[i].count < dx.columns) dc_clear_map(&input->dx);
        copy_columns(matrix_of(&op->dy), parts[i].to, dx, parts[i].from, parts[i].count, input->mode);
    }
    return DC_OK;
}

const dc_op_kind dc_route_op = {.name = "route", .forward = route_forward, .backward = route_backward};
