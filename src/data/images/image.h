/* Image files as bytes in memory. Any number of threads may call these. */
#ifndef DC_DATA_IMAGES_IMAGE_H
#define DC_DATA_IMAGES_IMAGE_H

#include "data/images/probe.h"

#include <darkconv/base.h>

/* Resampling loads 8 bytes at a time, so it may read this far past the last pixel. */
enum { DC_IMAGE_SLACK = 8 };

typedef struct dc_image {
    int width, height, channels; /* 1 is grey; 3 is red, green and blue */
    unsigned char *pixels;       /* [height, width, channels], and then DC_IMAGE_SLACK bytes */
    int full_width, full_height; /* larger than the above where it was decoded at a reduced scale */
} dc_image;

typedef struct dc_decode_options {
    int channels;     /* 1 or 3, whatever the file has; alpha is dropped */
    bool ignore_exif; /* leave a JPEG as stored, not turned upright */
    /* Where not 0, a JPEG is decoded at 1/2, 1/4 or 1/8 of its size, if that leaves at least these pixels. */
    int least_width, least_height;
} dc_decode_options;

/* Leaves *image zeroed after a fault. */
dc_image_fault dc_image_load(const char *path, const dc_decode_options *options, dc_image *image);

/* An image whose pixels are not set yet. False when out of memory. */
bool dc_image_create(int width, int height, int channels, dc_image *image);
void dc_image_free(dc_image *image);

static inline size_t dc_image_bytes(const dc_image *image) {
    return (size_t)image->width * (size_t)image->height * (size_t)image->channels;
}

/* Asks the system to start reading a file that will be loaded soon, and returns at once. */
void dc_image_read_ahead(const char *path);

/* Writes a PNG if the name ends in .png, and else a JPEG. A failure leaves any previous file of that name whole. */
dc_status dc_image_save(const dc_image *image, const char *path);

#endif
