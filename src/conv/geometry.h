/* Where each output of a pass finds its inputs. */
#ifndef DC_CONV_GEOMETRY_H
#define DC_CONV_GEOMETRY_H

#include "base/integers.h"

#include <darkconv/conv.h>
#include <stdbool.h>

/* One axis of a sliding window over `extent` pixels. Tap t of cell i is pixel origin + i * step + t * tap_step;
 * pixels outside the image read as zero and are never written. */
typedef struct dc_axis {
    ptrdiff_t extent, cells, origin, step, taps, tap_step;
} dc_axis;

/* Some of the taps of a kernel, along one axis. */
typedef struct dc_taps {
    ptrdiff_t first, step, count;
} dc_taps;

/* Every pixel once. */
static inline dc_axis dc_axis_plain(ptrdiff_t extent) { return (dc_axis){extent, extent, 0, 1, 1, 1}; }

/* The pixels that a range of cells spans. */
dc_range dc_axis_reach(const dc_axis *axis, dc_range cells);

/* A checked shape. y and x slide the kernel over the input, so their cells are the output's pixels. */
typedef struct dc_geometry {
    ptrdiff_t batch, groups;
    ptrdiff_t channels, filters; /* per group */
    dc_axis y, x;
} dc_geometry;

/* Fills in the shape's defaults and checks it. */
dc_status dc_geometry_of(dc_conv_shape *shape, dc_geometry *out);

static inline ptrdiff_t dc_filter_floats(const dc_geometry *g) { return g->channels * g->y.taps * g->x.taps; }
static inline ptrdiff_t dc_weight_floats(const dc_geometry *g) { return g->groups * g->filters * dc_filter_floats(g); }
static inline ptrdiff_t dc_input_floats(const dc_geometry *g) {
    return g->batch * g->groups * g->channels * g->y.extent * g->x.extent;
}
static inline ptrdiff_t dc_output_floats(const dc_geometry *g) {
    return g->batch * g->groups * g->filters * g->y.cells * g->x.cells;
}

/* Input pixels that lie a stride apart meet the same kernel taps, so the input gradient of each such phase is a
 * stride-1 convolution of dy with those taps. */
typedef struct dc_phase {
    dc_axis dy, dx;
    ptrdiff_t first_tap, tap_step; /* tap t of dy meets kernel tap first_tap + t * tap_step */
} dc_phase;

static inline ptrdiff_t dc_phase_count(const dc_axis *axis) { return dc_min(axis->step, axis->extent); }
dc_phase dc_phase_of(const dc_axis *axis, ptrdiff_t index);

#endif
