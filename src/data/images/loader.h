/* Training samples from image files, with Darknet's augmentations. A sample depends only on the seed and its number,
 * whatever the threads and the cache do. */
#ifndef DC_DATA_IMAGES_LOADER_H
#define DC_DATA_IMAGES_LOADER_H

#include "data/images/augment.h"

typedef struct dc_loader dc_loader;

typedef struct dc_loader_setup {
    dc_image_set_setup files;
    dc_augmentation augmentation;
    int largest_width, largest_height; /* of any sample; the smaller, the less of a large JPEG is decoded */
    uint64_t seed;
} dc_loader_setup;

/* What a detector's or a classifier's cfg asks for, at the network's size. The lists and the seed are left to set.
 * DC_UNSUPPORTED, naming the line, for a network that the loader cannot feed. */
dc_status dc_loader_setup_for(const dc_network *network, dc_diagnostics *diagnostics, dc_loader_setup *setup);

/* The lists must outlast the loader. DC_INVALID if there are no images. */
dc_status dc_loader_create(const dc_loader_setup *setup, dc_loader **out);
void dc_loader_destroy(dc_loader *loader);

/* Takes another augmentation and largest size, for the same files and classes. The cache keeps what still serves. */
void dc_loader_change(dc_loader *loader, const dc_loader_setup *setup);

/* Floats of truth for each sample, as the engine takes them. */
size_t dc_loader_truth_floats(const dc_loader *loader);

typedef struct dc_sample_batch {
    uint64_t first; /* the number of its first sample */
    int count, width, height;
    const int *indices; /* each sample's main image in the list; null draws them at random, as Darknet does */
    float *images;      /* [count, channels, height, width] */
    float *truth;       /* [count, dc_loader_truth_floats] */
    float **image_rows; /* or, where those two are null, */
    float **truth_rows; /* an array for each sample */
} dc_sample_batch;

/* Fills a batch on `threads` threads, or with 0 on dc_default_threads(). An image that cannot be read is replaced by
 * another, and named once in `diagnostics`. DC_INVALID, with a diagnostic, when most cannot be read. */
dc_status dc_loader_fill(dc_loader *loader, const dc_sample_batch *batch, int threads, dc_diagnostics *diagnostics);

dc_image_set_counts dc_loader_counts(dc_loader *loader);

#endif
