/* From a detector's outputs to its boxes, as Darknet's get_network_boxes and its suppression give them. */
#ifndef DC_TRAIN_BOXES_H
#define DC_TRAIN_BOXES_H

#include <darkconv/engine.h>

/* The centre and the size, as fractions of the image's sides. A box of two classes is two detections. */
typedef struct dc_detection {
    float x, y, width, height;
    float confidence;
    int class_index;
} dc_detection;

/* Start from {0}; it may be filled again and again. */
typedef struct dc_detections {
    dc_detection *items; /* to free() */
    size_t count, capacity;
} dc_detections;

/* Darknet's settings for showing boxes. */
#define DC_DEFAULT_CONFIDENCE 0.25F
#define DC_DEFAULT_OVERLAP 0.45F

typedef struct dc_box_options {
    float confidence; /* a box needs more than this */
    float overlap;    /* and is suppressed by a surer one of its class that overlaps it by more; 1 keeps all */
    int batch_index;
    bool letterbox; /* the input was made with DC_FIT_LETTERBOX, from an image of this size: */
    int image_width, image_height;
} dc_box_options;

/* Replaces *out with the boxes of the last dc_engine_predict, surest first. The last head's nms_kind says how overlap
 * is measured. DC_UNSUPPORTED without a [yolo], [Gaussian_yolo] or [region] head. */
dc_status dc_find_boxes(const dc_engine *engine, const dc_box_options *options, dc_detections *out);

/* Intersection over union. */
float dc_detection_overlap(const dc_detection *a, const dc_detection *b);

/* False when out of memory. */
bool dc_detections_add(dc_detections *list, dc_detection detection);

#endif
