/* A list's images and their labels, kept in memory once read, as far as they fit. Any number of threads may use one. */
#ifndef DC_DATA_IMAGES_IMAGE_SET_H
#define DC_DATA_IMAGES_IMAGE_SET_H

#include "data/files/labels.h"
#include "data/files/lists.h"
#include "data/images/draws.h"
#include "data/images/image.h"

typedef struct dc_image_set dc_image_set;

typedef struct dc_image_set_setup {
    const dc_list *images;
    const dc_list *labels; /* a classifier's, which are looked for in the images' paths */
    int channels;
    bool ignore_exif;
    bool report_labels; /* warn of mistakes in label files, where no check has done so */
    /* Tried on a file of a format that we do not decode; may be null. */
    bool (*decode_other)(const char *path, int channels, dc_image *image);
} dc_image_set_setup;

/* With `box_classes` above 0, each image has a label file. Null when out of memory.
 * The cache takes up to half of the memory that would be free without it, or else DARKCONV_CACHE_MB megabytes. */
dc_image_set *dc_image_set_create(const dc_image_set_setup *setup, int box_classes);
void dc_image_set_destroy(dc_image_set *set);

/* From now on, a JPEG may be decoded at a reduced scale that leaves these pixels, or more if more were ever wanted.
 * No other thread may be using the set. */
void dc_image_set_want_pixels(dc_image_set *set, int least_width, int least_height);

typedef struct dc_example {
    int index; /* in the list */
    dc_image image;
    float mean[3]; /* its colour, from 0 to 255 */
    dc_labels boxes;
    bool cached;
} dc_example;

/* The image at `index`; or one at random, if that is negative or cannot be read. DC_INVALID when most cannot be. */
dc_status dc_image_set_take(dc_image_set *set, int index, dc_draws draws, dc_example *example);
void dc_example_release(dc_example *example);

/* dc_next_class_in_path, for an example of a classifier. */
int dc_example_next_class(const dc_image_set *set, const dc_example *example, int from);

/* Adds what has gone wrong since the last call. */
void dc_image_set_report(dc_image_set *set, dc_diagnostics *diagnostics);

typedef struct dc_image_set_counts {
    int read, skipped, cached; /* different images */
    size_t cached_bytes;
} dc_image_set_counts;
dc_image_set_counts dc_image_set_count(dc_image_set *set);

#endif
