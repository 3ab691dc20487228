/* How good a network is on a list of labelled images: Darknet's mAP, or top-k. */
#ifndef DC_TRAIN_SCORE_H
#define DC_TRAIN_SCORE_H

#include "train/predictor.h"

typedef struct dc_score_options {
    const dc_list *images;
    const dc_list *labels; /* a classifier's */
    int top;               /* a classifier's k */
    float overlap;         /* with a true box, above which a detection is right */
    float confidence;      /* above which a detection counts for precision and recall; AP takes them all */
    int recall_points;     /* at which AP is sampled; 0 for the area under the whole curve */
    int width, height;     /* of the network's input; 0 for the cfg's */
    bool ignore_exif;
    dc_findings *findings; /* for mistakes in label files; may be null */
} dc_score_options;

/* Darknet's, without the lists. */
#define DC_DEFAULT_SCORE_OPTIONS                                                                                       \
    { .top = 1, .overlap = 0.5F, .confidence = DC_DEFAULT_CONFIDENCE }

typedef struct dc_class_score {
    long truths;       /* boxes, or a classifier's images */
    long right, wrong; /* answers of this class */
    double average_precision;
} dc_class_score;

typedef struct dc_score {
    bool detector;
    double main;  /* mAP, or top-1 */
    double top_k; /* a classifier's */
    int images, skipped;
    int class_count;
    dc_class_score *classes; /* to free() */
} dc_score;

/* Leaves the engine planned for prediction. Fails as dc_predict_files does. */
dc_status dc_score_files(dc_engine *engine, const dc_score_options *options, dc_diagnostics *diagnostics,
                         dc_score *out);

#endif
