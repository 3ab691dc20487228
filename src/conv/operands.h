/* Describing a pass's tensors to the movers of the GEMM and Winograd algorithms. */
#ifndef DC_CONV_OPERANDS_H
#define DC_CONV_OPERANDS_H

#include "conv/planes.h"
#include "conv/tile.h"

static inline dc_operand dc_input_operand(const dc_call *call, const dc_mover *mover, dc_axis y, dc_axis x) {
    const dc_geometry *g = call->geometry;
    return (dc_operand){mover, g, call->x, g->channels, y, x, .floats = dc_input_floats(g)};
}

static inline dc_operand dc_output_operand(const dc_call *call, const dc_mover *mover, dc_axis y, dc_axis x) {
    const dc_geometry *g = call->geometry;
    return (dc_operand){mover, g, call->y, g->filters, y, x, .floats = dc_output_floats(g)};
}

static inline dc_operand dc_weight_operand(const dc_call *call, const dc_mover *mover) {
    return (dc_operand){mover, call->geometry, call->w, .floats = dc_weight_floats(call->geometry)};
}

/* Fills in what follows from the call and the instruction set. */
static inline dc_product dc_product_for(const dc_call *call, dc_product p) {
    p.groups = call->geometry->groups, p.lanes = DC_LANES, p.tile_vectors = DC_TILE_VECTORS;
    p.operands[DC_C].mode = call->mode, p.operands[DC_C].epilogue = call->epilogue;
    return p;
}

static inline ptrdiff_t dc_cells_of(const dc_operand *image) {
    return image->geometry->batch * image->y.cells * image->x.cells;
}

/* Some of a group's channels in one image of the batch. */
static inline dc_planes dc_planes_of(const dc_operand *image, ptrdiff_t index, ptrdiff_t group, dc_range channels) {
    ptrdiff_t height = image->y.extent, width = image->x.extent;
    ptrdiff_t first = (index * image->geometry->groups + group) * image->channels + channels.first;
    return (dc_planes){image->data + first * height * width, channels.count, height * width, height, width, width};
}

/* Some of a group's filters, each as a run of its weights. */
static inline dc_planes dc_filters_of(const dc_operand *weights, ptrdiff_t group, dc_range filters, dc_range run) {
    ptrdiff_t stride = dc_filter_floats(weights->geometry);
    float *first = weights->data + (group * weights->geometry->filters + filters.first) * stride + run.first;
    return dc_runs(first, filters.count, stride, run.count);
}

static inline void dc_touch_runs(dc_planes runs, dc_ahead *ahead) { dc_planes_touch(&runs, dc_whole(&runs), ahead); }

/* A rectangle of cells in one image. */
typedef struct dc_cells {
    ptrdiff_t image;
    dc_range y, x;
} dc_cells;

/* The longest rectangle that `cells` starts with: part of a row, or whole rows. It has at most `most` cells. */
static inline dc_cells dc_first_cells(const dc_operand *image, dc_range cells, ptrdiff_t most) {
    ptrdiff_t width = image->x.cells, x = cells.first % width, row = cells.first / width, y = row % image->y.cells;
    ptrdiff_t count = dc_min(cells.count, most);
    ptrdiff_t rows = x == 0 && count >= 2 * width ? dc_min(count / width, image->y.cells - y) : 1;
    return (dc_cells){row / image->y.cells, {y, rows}, {x, dc_min(count, width - x)}};
}

static inline dc_region dc_region_of(const dc_operand *image, const dc_cells *cells) {
    return (dc_region){dc_axis_reach(&image->y, cells->y), dc_axis_reach(&image->x, cells->x)};
}

/* Lists the pixels under some cells, in some channels. */
static inline void dc_touch_cells(const dc_operand *image, ptrdiff_t group, dc_range channels, dc_range cells,
                                  dc_ahead *ahead) {
    ptrdiff_t width = image->x.cells, area = width * image->y.cells;
    while (cells.count > 0 && ahead->count < DC_AHEAD_LINES) {
        dc_cells c = dc_first_cells(image, cells, cells.count);
        ptrdiff_t count = dc_min(cells.count, area - cells.first % area);
        if (count >= 2 * width) /* whole rows are longer runs, and little more */
            c.y.count = dc_ceil_div(c.x.first + count, width), c.x = (dc_range){0, width};
        else
            count = c.x.count;
        dc_planes planes = dc_planes_of(image, c.image, group, channels);
        dc_planes_touch(&planes, dc_region_of(image, &c), ahead);
        cells = dc_after(cells, count);
    }
}

#endif
