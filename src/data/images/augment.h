/* One training sample, made as Darknet makes it: the same random draws give the same crops, colours and truth. */
#ifndef DC_DATA_IMAGES_AUGMENT_H
#define DC_DATA_IMAGES_AUGMENT_H

#include "data/images/image_set.h"
#include "data/images/resample.h"

enum { DC_TRUTH_BOX_FLOATS = 6 }; /* x, y, width, height, class, track */

/* How half of the samples are made of several images. The numbers are Darknet's. */
typedef enum dc_mixing { DC_NO_MIXING, DC_MIXUP, DC_CUTMIX, DC_MOSAIC, DC_CUTMIX_OR_MOSAIC } dc_mixing;

static inline dc_mixing dc_mixing_numbered(int number) {
    return number > DC_NO_MIXING && number <= DC_CUTMIX_OR_MOSAIC ? (dc_mixing)number : DC_NO_MIXING;
}

/* The cfg's keys. */
typedef struct dc_augmentation {
    int classes;
    bool detector;
    /* Follow a Darknet that was built without OpenCV. For a detector it repeats an image's edge
     * where the other build puts the mean colour, samples from corner to corner, and shifts colours in floats. */
    bool without_opencv;
    bool flip;
    float hue, saturation, exposure;
    int blur;
    dc_mixing mixing;
    /* A detector's */
    int max_boxes, gaussian_noise;
    float jitter, resize;
    bool letter_box, mosaic_bound;
    /* A classifier's */
    int min_crop, max_crop;
    float angle, aspect, label_smoothing;
} dc_augmentation;

typedef struct dc_sample {
    dc_draws draws;
    dc_image_set *set;
    int index; /* of its first image; negative to draw one */
    dc_planes image;
    float *truth; /* max_boxes boxes, or a target for each class */
} dc_sample;

/* These overwrite the sample's image and truth, and fail as dc_image_set_take does. */
dc_status dc_augment_for_detector(const dc_augmentation *how, const dc_sample *sample);
dc_status dc_augment_for_classifier(const dc_augmentation *how, const dc_sample *sample);

#endif
