/* The ways to cut a 3x3 convolution into Winograd's tiles, in either layout. */
#ifndef DC_CONV_TILINGS_H
#define DC_CONV_TILINGS_H

#include "conv/geometry.h"
#include "conv/transforms.h"

#define DC_TRANSFORM_ID(name, function, tile, in, out) name##_id,
enum { DC_EACH_TRANSFORM(DC_TRANSFORM_ID) };

static inline dc_axis dc_tiles(ptrdiff_t extent, ptrdiff_t count, ptrdiff_t origin, ptrdiff_t step, ptrdiff_t span) {
    return (dc_axis){.extent = extent, .cells = count, .origin = origin, .step = step, .taps = span, .tap_step = 1};
}

/* How one axis is tiled: in the tensor that the kernel slides over, and in the one that results. */
typedef struct dc_tiling {
    dc_axis source, result;
} dc_tiling;

static inline dc_tiling dc_tiling_of(const dc_axis *a, ptrdiff_t tile, dc_pass pass) {
    ptrdiff_t padding = -a->origin, span = tile * a->step;
    if (pass != DC_BACKWARD_INPUT) {
        ptrdiff_t count = dc_ceil_div(a->cells, tile);
        return (dc_tiling){dc_tiles(a->extent, count, a->origin, span, span + 3 - a->step),
                           dc_tiles(a->cells, count, 0, tile, tile)};
    }
    /* At stride 2, a tile of dx starts at a pixel under the middle tap. */
    ptrdiff_t first_dy = a->step == 1 ? padding - 2 : dc_floor_div(padding - 1, 2);
    ptrdiff_t first_dx = a->step == 1 ? 0 : 2 * first_dy + 1 - padding, count = dc_ceil_div(a->extent - first_dx, span);
    return (dc_tiling){dc_tiles(a->cells, count, first_dy, tile, tile + 3 - a->step),
                       dc_tiles(a->extent, count, first_dx, span, span)};
}

typedef struct dc_scheme {
    ptrdiff_t stride, tile;
    int transforms[DC_PASS_COUNT][3]; /* of the two factors of the pass's product, then of its result */
} dc_scheme;

// clang-format off
#define STRIDE_1(tile)                                                                                                 \
    {1, tile, {{input_##tile##_id, filter_##tile##_id, output_##tile##_id},                                            \
               {input_##tile##_id, filter_##tile##_id, output_##tile##_id},                                            \
               {input_##tile##_id, output_back_##tile##_id, filter_back_##tile##_id}}}

/* Smallest tile first. */
static const dc_scheme dc_schemes[] = {
    STRIDE_1(4), STRIDE_1(5), STRIDE_1(6),
    {2, 4, {{strided_input_id, strided_filter_id, strided_output_id},
            {strided_gradient_input_id, strided_filter_id, strided_gradient_output_id},
            {strided_input_id, strided_output_back_id, strided_filter_back_id}}},
};
// clang-format on

enum { DC_SCHEMES = sizeof dc_schemes / sizeof *dc_schemes };

static inline bool dc_scheme_applies(const dc_scheme *scheme, const dc_geometry *g) {
    return g->y.taps == 3 && g->x.taps == 3 && g->x.tap_step == 1 && g->y.step == scheme->stride &&
           g->x.step == scheme->stride;
}

/* Along one axis. At stride 2 the middle tap has products of its own. */
static inline ptrdiff_t dc_scheme_points(const dc_scheme *scheme) {
    return scheme->stride == 1 ? scheme->tile + 2 : 2 * scheme->tile + 1;
}

#endif
