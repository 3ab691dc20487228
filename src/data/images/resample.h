/* Crop, resize, turn, flip and colour shift, in one pass from an image's bytes to a network's floats. */
#ifndef DC_DATA_IMAGES_RESAMPLE_H
#define DC_DATA_IMAGES_RESAMPLE_H

#include "data/images/image.h"

/* A network's input: [channels, height, width], from 0 to 1. */
typedef struct dc_planes {
    float *values;
    int width, height, channels;
} dc_planes;

static inline size_t dc_planes_floats(dc_planes planes) {
    return (size_t)planes.width * (size_t)planes.height * (size_t)planes.channels;
}

static inline float *dc_planes_row(dc_planes planes, int channel, int y) {
    return planes.values + ((ptrdiff_t)channel * planes.height + y) * planes.width;
}

typedef struct dc_rectangle {
    int left, top, width, height;
} dc_rectangle;

static inline dc_rectangle dc_whole(dc_planes planes) {
    return (dc_rectangle){.width = planes.width, .height = planes.height};
}

/* One coordinate of the place that output pixel (x, y) is read from: start + x * per_column + y * per_row, held to
 * [low, high]. It counts pixels of the full-sized image, with 0 at the first one's centre. */
typedef struct dc_coordinate {
    float start, per_column, per_row, low, high;
} dc_coordinate;

typedef struct dc_colour_shift {
    float hue;                  /* added, in whole turns */
    float saturation, exposure; /* factors */
    bool in_bytes;              /* as in OpenCV's 8-bit HSV, where each of the three stops at the end of its range */
} dc_colour_shift;

typedef struct dc_view {
    const dc_image *image;
    dc_coordinate x, y;
    float outside[3];             /* the colour around the image, from 0 to 255 */
    const dc_colour_shift *shift; /* may be null */
} dc_view;

/* Moves what the view shows, by output pixels to the right and down. */
void dc_view_move(dc_view *view, int right, int down);

/* Overwrites `part` of `out`, by bilinear interpolation. The image and the planes have the same channels. */
void dc_resample(const dc_view *view, dc_planes out, dc_rectangle part);

#endif
