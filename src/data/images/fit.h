/* An image as a network's input for prediction, resized exactly as Darknet does it. */
#ifndef DC_DATA_IMAGES_FIT_H
#define DC_DATA_IMAGES_FIT_H

#include "data/images/resample.h"

typedef enum dc_fit {
    DC_FIT_STRETCH,    /* a detector */
    DC_FIT_LETTERBOX,  /* a detector with letter_box=1: the whole image, between grey bars */
    DC_FIT_CENTRE_CROP /* a classifier: the shorter side becomes the network's width */
} dc_fit;

/* Where the resized image lies in an input of width x height. Under DC_FIT_CENTRE_CROP it sticks out. */
dc_rectangle dc_fit_place(dc_fit fit, int image_width, int image_height, int width, int height);

/* Overwrites `out`, which has the image's channels. */
void dc_image_fit(const dc_image *image, dc_fit fit, dc_planes out);

/* The distance between samples in Darknet's resize_image, which puts the first and the last on the corner pixels. */
static inline float dc_corner_step(int from, int to) { return to > 1 ? (float)(from - 1) / (float)(to - 1) : 0; }

#endif
