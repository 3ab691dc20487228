/* Working through channels-last maps in blocks of pixels that fit the first-level cache. */
#ifndef DC_LAYERS_PIXEL_BLOCKS_H
#define DC_LAYERS_PIXEL_BLOCKS_H

#include "simd/map.h"

#include <darkconv/block.h>

enum { DC_PIXEL_BLOCK_FLOATS = 2048 };

/* Some channels of a run of pixels within one image. */
typedef struct dc_pixel_block {
    ptrdiff_t worker, image;
    ptrdiff_t first, count; /* pixels, numbered through the batch */
    ptrdiff_t first_channel, channels;
} dc_pixel_block;

/* Runs every block of a map of this shape. Worker i takes the i-th part of the batch's pixels. */
typedef void dc_pixel_block_fn(const void *job, dc_pixel_block block);
void dc_split_pixels(const dc_map *shape, dc_pixel_block_fn *run, const void *job);

/* Where a block lies in one tensor. */
typedef struct dc_pixels {
    float *data;
    ptrdiff_t pitch; /* 0 repeats one pixel */
} dc_pixels;

static inline dc_pixels dc_pixels_of(const dc_map *map, dc_pixel_block block) {
    return (dc_pixels){.data = map->data + block.first * map->pitch + block.first_channel, .pitch = map->pitch};
}

/* For a map that has one pixel for each image. */
static inline dc_pixels dc_repeated_pixel(const dc_map *map, dc_pixel_block block) {
    return (dc_pixels){.data = map->data + block.image * map->pitch + block.first_channel, .pitch = 0};
}

/* Room for any block of dc_split_pixels(). */
typedef struct dc_pixel_buffer {
    _Alignas(64) float values[DC_PIXEL_BLOCK_FLOATS];
} dc_pixel_buffer;

static inline dc_pixels dc_pixels_in(dc_pixel_buffer *buffer, dc_pixel_block block) {
    return (dc_pixels){.data = buffer->values, .pitch = dc_padded(block.channels)};
}

/* Sums over each image's pixels. Each worker adds its blocks to sums of its own, which are then joined in order. */
ptrdiff_t dc_image_sums_floats(const dc_map *shape);
void dc_image_sums_clear(float *sums, const dc_map *shape);
float *dc_image_sums_of(float *sums, const dc_map *shape, dc_pixel_block block);
/* `to` has one pixel for each image, and gets factor * sum. */
void dc_image_sums_write(float *sums, const dc_map *shape, float factor, const dc_map *to, dc_write mode);

/* Single-threaded loops over a block's pixels and channels. An output may be one of the inputs. */
typedef struct dc_pixel_kernels {
    void (*scale)(dc_pixel_block block, dc_pixels y, dc_pixels x, float factor, dc_write mode);
    void (*add)(dc_pixel_block block, dc_pixels y, dc_pixels a, dc_pixels b);
    void (*multiply)(dc_pixel_block block, dc_pixels y, dc_pixels a, dc_pixels b, dc_write mode);
    void (*activate)(dc_pixel_block block, dc_activation activation, dc_pixels y, dc_pixels z);
    /* dy *= f'(z) */
    void (*deactivate)(dc_pixel_block block, dc_activation activation, dc_pixels dy, dc_pixels z);
    /* Adds to each channel's sum all of its a * b, or of its a where b has no data. */
    void (*sum)(dc_pixel_block block, float *sums, dc_pixels a, dc_pixels b);
} dc_pixel_kernels;

/* For the default instruction set. */
const dc_pixel_kernels *dc_pixel_loops(void);

#endif
