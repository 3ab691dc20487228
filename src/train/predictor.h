/* Runs a detector or a classifier over image files. */
#ifndef DC_TRAIN_PREDICTOR_H
#define DC_TRAIN_PREDICTOR_H

#include "data/files/lists.h"
#include "data/images/fit.h"
#include "train/boxes.h"

/* How Darknet brings an image to this network's size. */
dc_fit dc_fit_for(const dc_network *network);

/* Writes the places of the `top` largest of `count` scores, largest first. */
void dc_top_classes(const float *scores, int count, int top, int *classes);

/* It lasts until the handler returns. */
typedef struct dc_prediction {
    const dc_list_item *file;
    int width, height;          /* of the image, once upright */
    const dc_detections *boxes; /* a detector's, or null */
    const float *scores;        /* a classifier's, or null */
    int score_count;
} dc_prediction;

typedef struct dc_predict_job {
    const dc_list *files;
    int width, height; /* of the network's input; 0 for the cfg's */
    bool letterbox;    /* even without letter_box=1 */
    bool ignore_exif;
    float confidence, overlap; /* see dc_box_options */
    /* Called for each image that can be read, in the list's order. Any status but DC_OK ends the job. */
    dc_status (*handle)(void *context, const dc_prediction *prediction);
    void *context;
    int read, skipped; /* counted as it goes */
} dc_predict_job;

/* Plans the engine for prediction, and runs the job. An image that cannot be read gets a warning. DC_INVALID, with a
 * diagnostic, when most cannot be. */
dc_status dc_predict_files(dc_engine *engine, dc_predict_job *job, dc_diagnostics *diagnostics);

#endif
