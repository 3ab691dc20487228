/* Between a map and the matrices of a product, whose rows are cells. */
#ifndef DC_CONV_NHWC_CELLS_H
#define DC_CONV_NHWC_CELLS_H

#include "conv/nhwc/finish.h"
#include "conv/nhwc/product.h"

#define dc_gather_cells DC_ISA(dc_gather_cells)
#define dc_scatter_cells DC_ISA(dc_scatter_cells)
#define dc_read_tiles DC_ISA(dc_read_tiles)
#define dc_write_tiles DC_ISA(dc_write_tiles)

/* Copies each cell's window of the source: by group, tap and channel, or from a planar map by channel and tap. */
void dc_gather_cells(const dc_nhwc_product *p, dc_range cells, dc_matrices to);
/* Writes or adds rows to the pixels of one phase of the input gradient. Column 0 is the first of `channels`. */
void dc_scatter_cells(const dc_nhwc_product *p, dc_range cells, dc_range channels, dc_matrices from);

/* Transforms tiles of one side. Columns are the map's channels. */
void dc_read_tiles(const dc_side *side, dc_range cells, dc_range channels, dc_matrices to);
/* Transforms products into tiles of the result, and finishes them as `part`. Column 0 is the first of `channels`.
 * `waste` has room for a pixel. */
void dc_write_tiles(const dc_nhwc_product *p, dc_range cells, dc_range channels, dc_matrices from, float *waste,
                    ptrdiff_t part);

/* The source's rows for some cells: the map itself, or `room` filled. */
static inline dc_matrices dc_source_rows(const dc_nhwc_product *p, dc_range cells, dc_matrices room) {
    if (dc_source_in_place(p)) return dc_pixels_from(&p->source.map, cells.first);
    if (p->schedule->method == DC_WINOGRAD)
        dc_read_tiles(&p->source, cells, (dc_range){0, p->source.map.channels}, room);
    else if (p->schedule->method == DC_POINTWISE)
        dc_activate_into(p->call->input_finish, &p->source.map, cells, room.data, room.row_step);
    else
        dc_gather_cells(p, cells, room);
    return room;
}

/* dc_read_tiles() of all the channels, on all the workers. */
#define dc_share_tiles DC_ISA(dc_share_tiles)
void dc_share_tiles(const dc_nhwc_product *p, const dc_side *side, dc_range cells, dc_matrices to);

/* The cells at the start of a range that lie in one row of one sheet. */
typedef struct dc_cell_run {
    ptrdiff_t image, y;
    dc_range x;
} dc_cell_run;

static inline dc_cell_run dc_first_run(const dc_side *side, dc_range cells) {
    ptrdiff_t row = cells.first / side->x.cells, x = cells.first % side->x.cells;
    return (dc_cell_run){row / side->y.cells, row % side->y.cells, {x, dc_min(cells.count, side->x.cells - x)}};
}

#endif
