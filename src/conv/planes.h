/* Moves pixels between Darknet's planes and strips, which hold one vector per pixel and one lane per plane.
 * On a strip, any sliding-window arithmetic is whole aligned vectors, whatever the width, stride or padding. */
#ifndef DC_CONV_PLANES_H
#define DC_CONV_PLANES_H

#include "conv/ahead.h"
#include "conv/method.h"
#include "simd/vec.h"

/* Pixel (y, x) of plane i is data[i * stride + y * pitch + x]. */
typedef struct dc_planes {
    float *data;
    ptrdiff_t count, stride;
    ptrdiff_t height, width, pitch;
} dc_planes;

/* May reach outside the planes. */
typedef struct dc_region {
    dc_range y, x;
} dc_region;

/* `count` runs of `length` floats, as planes of one row. */
static inline dc_planes dc_runs(float *data, ptrdiff_t count, ptrdiff_t stride, ptrdiff_t length) {
    return (dc_planes){.data = data, .count = count, .stride = stride, .height = 1, .width = length, .pitch = length};
}
static inline dc_region dc_whole(const dc_planes *planes) {
    return (dc_region){{0, planes->height}, {0, planes->width}};
}

/* Both move the first DC_LANES planes. The strip holds the region's pixels row by row, `step` floats apart.
 * Pixels and planes that do not exist load as zero and are not stored. */
#define dc_planes_load DC_ISA(dc_planes_load)
void dc_planes_load(const dc_planes *planes, dc_region region, float *strip, ptrdiff_t step);
#define dc_planes_store DC_ISA(dc_planes_store)
void dc_planes_store(const dc_planes *planes, dc_region region, const float *strip, ptrdiff_t step, dc_write mode);

/* Lists the region's lines in all the planes. */
#define dc_planes_touch DC_ISA(dc_planes_touch)
void dc_planes_touch(const dc_planes *planes, dc_region region, dc_ahead *ahead);

/* Applies an epilogue to a dense strip whose lanes are `count` filters, `step` apart from `first` on. */
#define dc_strip_finish DC_ISA(dc_strip_finish)
void dc_strip_finish(const dc_epilogue *epilogue, dc_range filters, ptrdiff_t step, float *strip, ptrdiff_t pixels);

#endif
