/* Names the case that a property test failed on. */
#ifndef DC_TEST_SHAPES_H
#define DC_TEST_SHAPES_H

#include "block/trial.h"

#include <stdio.h>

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
