/* A batch of feature maps in memory, in one of two layouts. */
#ifndef DC_SIMD_MAP_H
#define DC_SIMD_MAP_H

#include "base/integers.h"

#include <stdbool.h>

/* A channels-last pixel has room for a multiple of this many channels. A pass may read and write those past the real
 * ones, so that it moves whole vectors. They may hold anything, NaN included, and must not reach a real result. */
enum { DC_CHANNEL_STEP = 8 };

enum { DC_LINE_FLOATS = 16 };

/* Rounds up to an odd number of cache lines, so that things this far apart fall in different cache sets. */
static inline ptrdiff_t dc_staggered(ptrdiff_t floats) {
    return (dc_ceil_div(floats, DC_LINE_FLOATS) | 1) * DC_LINE_FLOATS;
}

/* Planar, as in Darknet:  value (n, c, y, x) is data[((n * channels + c) * height + y) * width + x].
 * Channels-last:          value (n, c, y, x) is data[((n * height + y) * width + x) * pitch + c].
 * The pitch is a multiple of DC_CHANNEL_STEP. It is longer than the channels need in a view of a wider map. */
typedef struct dc_map {
    float *data;
    ptrdiff_t batch, channels, height, width;
    ptrdiff_t pitch; /* 0: planar */
} dc_map;

static inline bool dc_is_planar(const dc_map *map) { return map->pitch == 0; }
static inline ptrdiff_t dc_padded(ptrdiff_t channels) { return dc_round_up(channels, DC_CHANNEL_STEP); }
static inline ptrdiff_t dc_map_area(const dc_map *map) { return map->height * map->width; }
static inline ptrdiff_t dc_map_pixels(const dc_map *map) { return map->batch * dc_map_area(map); }
static inline ptrdiff_t dc_map_values(const dc_map *map) { return dc_map_pixels(map) * map->channels; }

/* The pitch for a new map. Pixels a multiple of 1 KiB apart would crowd into a few cache sets. */
static inline ptrdiff_t dc_pitch_for(ptrdiff_t channels) {
    ptrdiff_t pitch = dc_padded(channels);
    return pitch % 256 ? pitch : pitch + DC_LINE_FLOATS;
}

/* The first channel of a pixel of a channels-last map. */
static inline float *dc_map_pixel(const dc_map *map, ptrdiff_t image, ptrdiff_t y, ptrdiff_t x) {
    return map->data + ((image * map->height + y) * map->width + x) * map->pitch;
}

#endif
