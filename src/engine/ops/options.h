/* What each type of layer has beyond its window, activation and batch norm. Names are the cfg's keys, and nothing here
 * has a default: give the cfg's.
 *
 * A plan keeps none of these pointers. It reads through them at each pass, and one that moves asks for a new plan.
 *
 * Layers with no member here: [connected], [batchnorm], [local] (window.pad_before pixels come before the first row and
 * column), [local_avgpool], [avgpool], [activation], [sam], [implicit] (its weights are its output), [contrastive]. */
#ifndef DC_ENGINE_OPS_OPTIONS_H
#define DC_ENGINE_OPS_OPTIONS_H

#include "layers/join.h"
#include "layers/loss_types.h"

#include <stdbool.h>

/* In both heads' truth, each image has up to `max` records of six floats: x, y, w, h, class and track. The first with
 * x = 0 ends them. Images lie dc_batch.truth_floats apart, and no more records are read than that holds. */
typedef struct dc_yolo_options {
    int classes;
    int num;                    /* how many anchors the cfg lists; the layer's own number follows from its channels */
    const float *anchors;       /* [num, 2], in pixels: Darknet's l.biases */
    const int *mask;            /* one for each of the layer's own anchors; needed in training */
    const float *class_weights; /* [classes], as layers/class_weights.h makes them; null for ones */
    int max;
    float scale_x_y;
    dc_box_loss iou_loss, iou_thresh_kind;
    float ignore_thresh, truth_thresh, iou_thresh; /* training refuses a truth_thresh under 1 */
    float iou_normalizer, obj_normalizer, cls_normalizer, label_smooth_eps, max_delta;
    bool new_coords, objectness_smooth, focal_loss;
    bool show_details; /* the cfg's default is on; it changes the cost of an IoU loss */
    bool has_map;      /* training refuses it */
    int *labels;       /* [batch, own anchors, cells]: gets the track of the object that each cell is best for, or -1 */
    int *class_ids;    /* the same for its class. Give both or neither */
} dc_yolo_options;

/* Its output is in Darknet's CPU order, [batch, cells, num, coords + 1 + classes], but its delta is ordered as its
 * input is. */
typedef struct dc_region_options {
    int classes, num, max;
    int coords;           /* refused unless 4 */
    const float *anchors; /* [num, 2], in cells */
    bool softmax;
    bool has_tree; /* refused */
    bool has_map;  /* training refuses it */
    dc_region_keys loss;
} dc_region_options;

/* Plans are compared by these bytes, so start from all zeros. */
typedef union dc_layer_options {
    struct {
        /* The iteration at which it has faded out; 0 for none. The cfg's 1 stands for max_batches. */
        int assisted_excitation;
        int floats_per_box; /* in the truth, for excitation: the last layer's truth_size, which is 6 for [yolo] */
    } convolutional;
    struct {
        int groups, group_id;
    } route;
    struct {
        bool depth; /* maxpool_depth; out_channels is shape.c */
    } maxpool;
    struct {
        float probability;
    } dropout;
    struct {
        dc_weighting weighting; /* weights_normalization; weights_type follows from parameters.weights.count */
        /* A source of another height or width is cut or padded as a flat list, as in AlexeyAB's Darknet built without
         * assertions. Otherwise it is sampled at a stride, as in pjreddie's. */
        bool flattens;
    } shortcut;
    struct {
        bool scale_wh;
    } scale_channels;
    struct {
        int stride; /* as in the cfg: a negative one shrinks */
        float scale;
    } upsample;
    struct {
        int stride;
        bool reverse;
    } reorg; /* and [reorg3d] */
    struct {
        bool flip, noadjust; /* its size is `shape` */
    } crop;
    struct {
        int size;
        float alpha, beta, kappa;
    } normalization;
    struct {
        int groups;
        float temperature;
        bool noloss;
        /* It is the last layer, or a [cost] follows. What reaches it from later is then a gradient at the logits. */
        bool ends_in_loss;
        bool spatial;  /* refused: Darknet computes it differently on a CPU and on a GPU */
        bool has_tree; /* refused */
    } softmax;
    struct {
        dc_cost_type type;
        float scale;
    } cost; /* its output is each value's error, and zero with no truth: predictions are the layer before's */
    dc_yolo_options yolo; /* [Gaussian_yolo] reads classes and scale_x_y from it */
    dc_region_options region;
    struct {
        int classes, side;
        bool softmax;
    } detection;
} dc_layer_options;

#endif
