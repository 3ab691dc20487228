/* The detection heads. */
#ifndef DC_LAYERS_HEAD_H
#define DC_LAYERS_HEAD_H

#include "layers/yolo_formulas.h"

#include <darkconv/base.h>
#include <stdint.h>

typedef struct dc_head {
    size_t images, anchors, classes, cells;
} dc_head;

/* [yolo]: the logistic of all but w and h, or of nothing with new_coords; then x and y are stretched about 0.5. */
void dc_yolo_activate(const dc_head *head, bool new_coords, float scale_x_y, const float *x, float *y);

/* [Gaussian_yolo] has a spread after each of x, y, w and h. It takes the logistic of all but w and h themselves. */
enum { DC_GAUSSIAN_FIRST_CLASS = 9 };
void dc_gaussian_yolo_activate(const dc_head *head, float scale_x_y, const float *x, float *y);

/* [region]: y is [images, cells, anchors, entries], with the logistic of the objectness and, if asked, the softmax of
 * the classes. */
void dc_region_activate(const dc_head *head, bool softmax, const float *x, float *y);

/* A batch's labels as they come: for each image, dc_truth records that may hold anything. */
typedef struct dc_labels {
    const float *values;
    int images, floats_per_image;
    int max_truths, classes; /* of the layer that reads them */
} dc_labels;

/* Fills `truths`, which is [images, max_truths], for the losses below. Leaves out a label whose centre is off the
 * image, whose box has no size or an absurd one, or whose class is unknown. Returns how many it left out. */
int dc_usable_truths(const dc_labels *labels, dc_truth *truths);

/* Whether the mask names anchors that exist, each once, as the loss needs. */
bool dc_yolo_mask_is_plain(const dc_yolo *yolo);

/* The [yolo] loss of an activated output. `tracks` and `classes` are [images, anchors, cells], or both null, and get
 * the id of the object that each cell is best for, or -1. */
typedef struct dc_yolo_targets {
    float *delta;
    int *tracks, *classes;
} dc_yolo_targets;
dc_status dc_yolo_loss(const dc_yolo *yolo, const float *output, const dc_truth *truths, dc_yolo_targets targets,
                       dc_yolo_totals *totals);

/* Darknet's l.cost. */
float dc_yolo_cost(const dc_yolo *yolo, dc_yolo_totals totals, bool show_details);

typedef struct dc_region {
    int images, anchors, classes, rows, columns, max_truths;
    const float *priors; /* [anchors, 2]: the cfg's anchors, in cells */
    dc_region_keys keys;
    uint64_t seen; /* images trained on, with this batch */
} dc_region;

/* The [region] loss of dc_region_activate()'s y. The delta is ordered as x is. The cost is the totals' two squares. */
dc_status dc_region_loss(const dc_region *region, const float *output, const dc_truth *truths, float *delta,
                         dc_yolo_totals *totals);

#endif
