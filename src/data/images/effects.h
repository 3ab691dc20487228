/* The steps of augmentation that detectors and classifiers share. */
#ifndef DC_DATA_IMAGES_EFFECTS_H
#define DC_DATA_IMAGES_EFFECTS_H

#include "data/images/augment.h"

dc_colour_shift dc_draw_colour_shift(const dc_augmentation *how, dc_draws draws);

/* The point where a mosaic's four tiles meet. */
typedef struct dc_cross {
    int x, y;
} dc_cross;
dc_cross dc_draw_cross(dc_draws draws, dc_planes image);
/* Tiles 0 and 1 are the upper two, from the left. */
dc_rectangle dc_mosaic_tile(dc_cross cross, int tile, dc_planes image);

/* Planes of the same shape, whose values are to free(), or null when out of memory. */
dc_planes dc_planes_like(dc_planes model);
/* Overwrites `part` of `to` with the pixels of `from` that start at (left, top). */
void dc_planes_copy(dc_planes from, int left, int top, dc_planes to, dc_rectangle part);
/* to = (to + from) / 2 */
void dc_planes_average(dc_planes from, dc_planes to);

/* OpenCV's Gaussian blur, for a kernel of this size or the next odd one. `to` may be `from`. */
dc_status dc_blur(dc_planes from, int size, dc_planes to);

#endif
