/* Copying the window of each pixel into a row. */
#include "conv/nhwc/cells.h"

#include <string.h>

static ptrdiff_t tap_at(const dc_axis *axis, ptrdiff_t cell, ptrdiff_t tap) {
    return axis->origin + cell * axis->step + tap * axis->tap_step;
}

static bool is_inside(const dc_axis *axis, ptrdiff_t position) { return position >= 0 && position < axis->extent; }

/* Whole vectors, so each tap's copy spills into the next tap's place before that is filled. */
static void gather_pixel(const dc_nhwc_product *p, dc_cell_run run, ptrdiff_t cell, float *to) {
    const dc_side *s = &p->source;
    for (ptrdiff_t group = 0; group < p->groups; group++)
        for (ptrdiff_t i = 0; i < s->y.taps; i++)
            for (ptrdiff_t j = 0; j < s->x.taps; j++, to += s->channels) {
                ptrdiff_t y = tap_at(&s->y, run.y, i), x = tap_at(&s->x, cell, j);
                bool inside = is_inside(&s->y, y) && is_inside(&s->x, x);
                const float *from = inside ? dc_map_pixel(&s->map, run.image, y, x) : dc_outside_pixel;
                from += group * s->channels;
                for (ptrdiff_t c = 0; c < s->channels; c += DC_LANES) dc_vstore(to + c, dc_vload(from + c));
            }
}

DC_INLINE dc_vec every_other(const float *from, int odd) {
    dc_vec halves[2];
    dc_vunzip(dc_vload(from), dc_vload(from + DC_LANES), halves);
    return halves[odd];
}

/* to[i] = row[first + i * step], or 0 outside the row. The last vector overlaps the one before it, and never reads
 * past the last value that it needs. */
static void gather_row(const float *row, ptrdiff_t width, ptrdiff_t first, ptrdiff_t step, ptrdiff_t count, float *to) {
    ptrdiff_t i = 0, end = count;
    for (; i < end && first + i * step < 0; i++) to[i] = 0;
    for (; i < end && first + (end - 1) * step >= width; end--) to[end - 1] = 0;
    ptrdiff_t last = end - DC_LANES;
    if (step == 1 && last >= i) {
        for (; i < last; i += DC_LANES) dc_vstore(to + i, dc_vload(row + (first + i)));
        dc_vstore(to + last, dc_vload(row + (first + last)));
    } else if (step == 2 && last > i) {
        for (; i < last; i += DC_LANES) dc_vstore(to + i, every_other(row + (first + 2 * i), 0));
        dc_vstore(to + last, every_other(row + (first + 2 * last - 1), 1));
    } else {
        for (; i < end; i++) to[i] = row[first + i * step];
    }
}

static void gather_planes(const dc_side *s, dc_cell_run run, dc_matrices to) {
    const float *plane = s->map.data + run.image * s->map.channels * dc_map_area(&s->map);
    for (ptrdiff_t c = 0; c < s->channels; c++, plane += dc_map_area(&s->map))
        for (ptrdiff_t i = 0; i < s->y.taps; i++)
            for (ptrdiff_t j = 0, y = tap_at(&s->y, run.y, i); j < s->x.taps; j++, to.data += to.column_step) {
                if (is_inside(&s->y, y))
                    gather_row(plane + y * s->map.width, s->map.width, tap_at(&s->x, run.x.first, j), s->x.step,
                               run.x.count, to.data);
                else
                    memset(to.data, 0, (size_t)run.x.count * sizeof(float));
            }
}

void dc_gather_cells(const dc_nhwc_product *p, dc_range cells, dc_matrices to) {
    while (cells.count > 0) {
        dc_cell_run run = dc_first_run(&p->source, cells);
        if (p->schedule->method == DC_PLANAR)
            gather_planes(&p->source, run, to);
        else
            for (ptrdiff_t i = 0; i < run.x.count; i++)
                gather_pixel(p, run, run.x.first + i, to.data + i * to.row_step);
        to.data += run.x.count * to.row_step;
        cells = dc_after(cells, run.x.count);
    }
}

void dc_scatter_cells(const dc_nhwc_product *p, dc_range cells, dc_range channels, dc_matrices from) {
    const dc_side *s = &p->result;
    bool adds = p->call->mode == DC_ACCUMULATE;
    while (cells.count > 0) {
        dc_cell_run run = dc_first_run(s, cells);
        float *to = dc_map_pixel(&s->map, run.image, tap_at(&s->y, run.y, 0), tap_at(&s->x, run.x.first, 0));
        to += channels.first;
        for (ptrdiff_t i = 0; i < run.x.count; i++, to += s->x.step * s->map.pitch, from.data += from.row_step)
            for (ptrdiff_t c = 0; c < channels.count; c += DC_LANES) {
                dc_vec v = dc_vload(from.data + c);
                ptrdiff_t left = channels.count - c;
                dc_vstore_padded(to + c, adds ? v + dc_vload_padded(to + c, left) : v, left);
            }
        cells = dc_after(cells, run.x.count);
    }
}
