/* Seeded random shapes and options for the convolution's and the layer's property tests. */
#ifndef DC_TEST_SHAPES_H
#define DC_TEST_SHAPES_H

#include "block/trial.h"

#include <stdio.h>

static inline int pick(uint64_t *state, int low, int high) { return low + (int)(dc_random(state) * (high - low + 1)); }

/* A shape that the algorithm takes, small enough for the twin, with tails in every dimension. */
static inline dc_conv_shape random_shape(uint64_t *state, dc_algorithm algorithm) {
    for (;;) {
        bool thin = algorithm == DC_ALGORITHM_DIRECT, wide = pick(state, 0, 3) == 0, square = pick(state, 0, 2) > 0;
        dc_conv_shape s = {.batch = pick(state, 1, 4), .dilation = pick(state, 0, 3) ? 1 : pick(state, 2, 3)};
        s.groups = thin ? pick(state, 1, 40) : pick(state, 0, 2) ? 1 : pick(state, 2, 4);
        int most = thin ? pick(state, 1, 4) : wide ? 20 : 100;
        s.channels = s.groups * pick(state, 1, most), s.filters = s.groups * pick(state, 1, most);
        s.height = pick(state, 1, wide ? 40 : 16), s.width = pick(state, 1, wide ? 150 : 20);
        s.size_y = pick(state, 0, 2) ? pick(state, 1, 5) : 1, s.size_x = square ? s.size_y : pick(state, 1, 7);
        s.stride_y = pick(state, 0, 1) ? 1 : pick(state, 1, 4), s.stride_x = square ? s.stride_y : pick(state, 1, 3);
        if (algorithm == DC_ALGORITHM_WINOGRAD)
            s.size_y = s.size_x = 3, s.dilation = 1, s.stride_y = s.stride_x = pick(state, 1, 2);
        s.padding_y = pick(state, 0, 1) ? s.size_y / 2 * s.dilation : pick(state, 0, 4);
        s.padding_x = square ? s.padding_y : pick(state, 0, 4);
        double products = (double)s.batch * s.filters * dc_conv_out_height(&s) * dc_conv_out_width(&s) * s.channels /
                          s.groups * s.size_y * s.size_x;
        if (products > 0 && products < 4e6) return s;
    }
}

static inline const char *describe(const dc_plan *plan) {
    static char text[200];
    const dc_conv_shape *s = dc_plan_shape(plan);
    snprintf(
        text, sizeof text, "%s, %d threads, %dx%dx%dx%d -> %d, groups %d, size %dx%d, stride %dx%d, pad %dx%d, dil %d",
        dc_isa_name(dc_plan_isa(plan)), dc_plan_threads(plan), s->batch, s->channels, s->height, s->width, s->filters,
        s->groups, s->size_y, s->size_x, s->stride_y, s->stride_x, s->padding_y, s->padding_x, s->dilation);
    return text;
}

#endif
