/* What the losses share with their callers. Valid C and CUDA. */
#ifndef DC_LAYERS_LOSS_TYPES_H
#define DC_LAYERS_LOSS_TYPES_H

#include <stdbool.h>

/* [yolo]'s iou_loss and iou_thresh_kind. */
typedef enum dc_box_loss { DC_BOX_MSE, DC_BOX_IOU, DC_BOX_GIOU, DC_BOX_DIOU, DC_BOX_CIOU } dc_box_loss;

/* [cost]'s type. */
typedef enum dc_cost_type { DC_COST_SSE, DC_COST_MASKED, DC_COST_SMOOTH } dc_cost_type;

/* Sums over the assignments of objects to cells, and over the squares of the deltas. */
typedef struct dc_yolo_totals {
    float iou, giou, box_squares, other_squares;
    int assigned, rewritten;
} dc_yolo_totals;

/* The keys of [region] that its loss reads. */
typedef struct dc_region_keys {
    float thresh, coord_scale, object_scale, noobject_scale, class_scale;
    int classfix;
    bool bias_match, rescore, focal_loss;
} dc_region_keys;

#endif
