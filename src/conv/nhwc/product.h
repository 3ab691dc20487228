/* A pass as matrix products, one for each group and each of Winograd's points (otherwise there is one point):
 *
 *   forward, input gradient:   result[cells, columns]  = source[cells, depth] weights[depth, columns]
 *   weight gradient:           dw[depth, columns]     += source[cells, depth] transposed, result[cells, columns]
 *
 * The source is x, or dy for the input gradient. The columns are the channels of the other map, cut into panels as wide
 * as a register tile. Groups too thin to fill a vector are merged, with zeros for the weights between them. */
#ifndef DC_CONV_NHWC_PRODUCT_H
#define DC_CONV_NHWC_PRODUCT_H

#include "conv/nhwc/nhwc.h"

#include <string.h>

/* A map, and how cells lie over it: along x, then y, then from one sheet of images to the next. A sheet is usually one
 * image. In training, Winograd's tiles may lie over a sheet of them, with a line of zeros between neighbours, so that
 * fewer tiles hang over an edge. */
typedef struct dc_side {
    dc_map map;
    dc_axis y, x;
    ptrdiff_t down, across; /* images in a sheet */
    ptrdiff_t channels;     /* in a merged group */
    int transform;          /* Winograd's */
} dc_side;

typedef struct dc_nhwc_product {
    const dc_nhwc_call *call;
    const dc_nhwc_schedule *schedule;
    dc_side source, result;
    ptrdiff_t lanes, groups, points, cells, depth;
    ptrdiff_t group_panels, panels;
    dc_taps tap_y, tap_x;    /* the kernel's taps that the source's meet */
    ptrdiff_t weight_points; /* fewer than the points where several of those meet the same weights */
    int weight_transform;
} dc_nhwc_product;

/* A gathered input gradient takes one product for each phase of the stride; any other pass takes one. */
ptrdiff_t dc_nhwc_phases(const dc_nhwc_call *call, const dc_nhwc_schedule *schedule);
dc_nhwc_product dc_nhwc_product_of(const dc_nhwc_call *call, const dc_nhwc_schedule *schedule, ptrdiff_t lanes,
                                   ptrdiff_t phase);

/* Whether a product needs no copy of that side. */
static inline bool dc_source_in_place(const dc_nhwc_product *p) {
    return p->schedule->method == DC_POINTWISE && !p->call->plan->activates_input;
}
static inline bool dc_result_in_place(const dc_nhwc_product *p) {
    return p->schedule->method != DC_WINOGRAD && p->result.y.step == 1 && p->result.x.step == 1;
}

/* At stride 2, the last four of the nine points along each axis are the middle tap's. */
static inline ptrdiff_t dc_weight_point(const dc_nhwc_product *p, ptrdiff_t point) {
    return p->weight_points == p->points ? point : dc_min(point / 9, 5) * 6 + dc_min(point % 9, 5);
}

/* Whether no earlier point meets the same weights. */
static inline bool dc_first_at_weights(const dc_nhwc_product *p, ptrdiff_t point) {
    return p->weight_points == p->points || (point / 9 < 6 && point % 9 < 6);
}

/* A panel's columns within its group, with their padding. */
static inline dc_range dc_panel_columns(const dc_nhwc_product *p, ptrdiff_t panel) {
    ptrdiff_t first = panel % p->group_panels * p->schedule->panel;
    return (dc_range){first, dc_min(p->schedule->panel, dc_padded(p->result.channels) - first)};
}

/* The channels of the result map that some panels cover. */
static inline dc_range dc_panel_channels(const dc_nhwc_product *p, dc_range panels) {
    ptrdiff_t last = panels.first + panels.count - 1;
    dc_range end = dc_panel_columns(p, last);
    ptrdiff_t first = panels.first / p->group_panels * p->result.channels + dc_panel_columns(p, panels.first).first;
    return (dc_range){first, last / p->group_panels * p->result.channels + end.first + end.count - first};
}

/* Steps through panels without dividing. */
typedef struct dc_panel_cursor {
    ptrdiff_t group, first; /* its first column within the group */
    ptrdiff_t channel, columns;
} dc_panel_cursor;

static inline dc_panel_cursor dc_panel_at(const dc_nhwc_product *p, ptrdiff_t panel) {
    dc_range columns = dc_panel_columns(p, panel);
    ptrdiff_t group = panel / p->group_panels;
    return (dc_panel_cursor){group, columns.first, group * p->result.channels + columns.first, columns.count};
}

static inline void dc_next_panel(const dc_nhwc_product *p, dc_panel_cursor *panel) {
    panel->channel += panel->columns;
    panel->first += panel->columns;
    if (panel->first >= p->result.channels) {
        panel->group++;
        panel->first = 0;
    }
    panel->columns = dc_min(p->schedule->panel, dc_padded(p->result.channels) - panel->first);
}

/* Block `index` of a length cut into blocks of `size`. */
static inline dc_range dc_nth_block(ptrdiff_t length, ptrdiff_t size, ptrdiff_t index) {
    return (dc_range){index * size, dc_min(size, length - index * size)};
}

/* The most rows that a register tile of this many vectors has. */
static inline ptrdiff_t dc_tile_rows(ptrdiff_t vectors, ptrdiff_t registers) {
    if (registers == 32) return vectors == 4 ? 6 : 8;
    return vectors == 3 ? 4 : vectors == 2 ? 6 : 8;
}

/* With a single lane, a panel goes two columns at a time. */
static inline ptrdiff_t dc_panel_rows(ptrdiff_t panel, ptrdiff_t lanes, ptrdiff_t registers) {
    return dc_tile_rows(lanes == 1 ? 2 : panel / lanes, registers);
}

/* The most cells in one run of the kernel for a weight gradient, so that a panel of them stays in L1. */
enum { DC_LONGEST_RUN = 128 };

/* Matrices in memory: value (point, i, j) is data[point * point_step + i * row_step + j * column_step]. */
typedef struct dc_matrices {
    float *data;
    ptrdiff_t point_step, row_step, column_step;
} dc_matrices;

/* Dense matrices with no data yet. */
static inline dc_matrices dc_matrices_for(ptrdiff_t rows, ptrdiff_t columns) {
    ptrdiff_t row_step = columns <= 64 ? dc_lined(columns) : dc_staggered(columns);
    return (dc_matrices){.point_step = dc_staggered(rows * row_step), .row_step = row_step, .column_step = 1};
}

/* Where a pass keeps its blocks. One that is not needed has no floats. */
typedef struct dc_block_room {
    dc_matrices shape;
    ptrdiff_t offset, floats;
    bool shared; /* else each worker has one of its own */
} dc_block_room;

typedef struct dc_nhwc_layout {
    dc_block_room source, weights, result;
    ptrdiff_t scratch, own_scratch, packed; /* a worker's own starts with room for a pixel to throw away */
} dc_nhwc_layout;

dc_nhwc_layout dc_nhwc_layout_of(const dc_nhwc_product *product);

/* Zeros, which stand for any pixel outside a map. */
extern float dc_outside_pixel[DC_NHWC_MOST_CHANNELS + DC_LINE_FLOATS];

static inline float *dc_own_scratch(const dc_nhwc_call *call, ptrdiff_t worker) {
    return call->own_scratch + worker * call->own_pitch;
}

static inline dc_matrices dc_block_in(const dc_nhwc_product *p, const dc_block_room *room, ptrdiff_t worker) {
    dc_matrices block = room->shape;
    block.data = (room->shared ? p->call->scratch : dc_own_scratch(p->call, worker)) + room->offset;
    return block;
}

/* Each worker has room for the sums of this many parts of the cells, which are those that it starts on. */
static inline ptrdiff_t dc_parts_each(const dc_nhwc_schedule *s) { return dc_ceil_div(s->cell_parts, s->workers); }

/* A map as a matrix of pixels and channels, from some pixel on. */
static inline dc_matrices dc_pixels_from(const dc_map *map, ptrdiff_t pixel) {
    return (dc_matrices){.data = map->data + pixel * map->pitch, .row_step = map->pitch, .column_step = 1};
}

#endif
