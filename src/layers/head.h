/* The detection heads. */
#ifndef DC_LAYERS_HEAD_H
#define DC_LAYERS_HEAD_H

#include "layers/yolo_formulas.h"

#include <darkconv/base.h>

typedef struct dc_head {
    size_t images, anchors, classes, cells;
} dc_head;

/* [yolo]: the logistic of all but w and h, or of nothing with new_coords; then x and y are stretched about 0.5. */
void dc_yolo_activate(const dc_head *head, bool new_coords, float scale_x_y, const float *x, float *y);

/* [region]: y is [images, cells, anchors, entries], with the logistic of the objectness and, if asked, the softmax of
 * the classes. */
void dc_region_activate(const dc_head *head, bool softmax, const float *x, float *y);

/* The [yolo] loss of an activated output. `truths` is [images, max_truths], with every centre inside the image and
 * every class known. `tracks` and `classes` are [images, anchors, cells] and get the id of the object that each cell
 * is best for, or -1. */
typedef struct dc_yolo_targets {
    float *delta;
    int *tracks, *classes;
} dc_yolo_targets;
dc_status dc_yolo_loss(const dc_yolo *yolo, const float *output, const dc_truth *truths, dc_yolo_targets targets,
                       dc_yolo_totals *totals);

#endif
