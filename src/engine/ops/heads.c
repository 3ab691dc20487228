/* The detection heads. As in Darknet, a head's delta goes to its input as it is. */
#include "engine/ops/kinds.h"
#include "engine/ops/yolo.h"
#include "layers/normalization.h"

enum { FLOATS_PER_TRUTH = sizeof(dc_truth) / sizeof(float) };

static const char WRONG_CHANNELS[] = "its input's channels do not match its classes and anchors";
static const char INFERENCE_ONLY[] = "its loss is not implemented, so it runs only at inference";
static const char NO_MAP[] = "training with map= is not implemented";

static dc_status backward(const dc_op *op) { return dc_pass_dy_back(op, 1); }

/* The input has the grid's shape even where the output is flat. */
static dc_head head_of(const dc_op *op, int first_class, int classes) {
    const dc_map *x = dc_x(op);
    return (dc_head){.images = (size_t)x->batch,
                     .anchors = (size_t)x->channels / ((size_t)first_class + (size_t)classes),
                     .classes = (size_t)classes,
                     .cells = (size_t)dc_map_area(x)};
}

static bool has_whole_anchors(const dc_op *op, int first_class, int classes) {
    return classes >= 0 && dc_x(op)->channels % ((ptrdiff_t)first_class + classes) == 0 &&
           dc_floats_in(dc_x(op)) == dc_floats_in(&op->y);
}

/* The scratch of a loss has the usable truths, and then the delta of a layer with no backward pass. */
static ptrdiff_t truth_scratch(const dc_op *op, int max) {
    return dc_round_up(op->y.batch * dc_max(max, 1) * FLOATS_PER_TRUTH, 16);
}

static void plan_loss(const dc_op *op, int max, dc_op_needs *needs) {
    needs->forward_scratch = truth_scratch(op, max) + (op->has_backward ? 0 : dc_map_values(&op->y));
}

static float *delta_of(const dc_op *op, int max) {
    return op->dy.data ? op->dy.data : op->scratch + truth_scratch(op, max);
}

/* Returns whether there is a loss to compute; if so, the scratch starts with its truths. */
static bool start_loss(const dc_op *op, int classes, int max, dc_loss_report *report) {
    *report = (dc_loss_report){0};
    if (!op->graph->training) return false;
    if (!op->batch->truth) {
        if (op->dy.data) dc_zero(op->dy.data, dc_floats_in(&op->y));
        return false;
    }
    dc_labels labels = {.values = op->batch->truth,
                        .images = (int)op->y.batch,
                        .floats_per_image = op->batch->truth_floats,
                        .max_truths = max,
                        .classes = classes};
    report->present = true;
    report->skipped_labels = dc_usable_truths(&labels, (dc_truth *)op->scratch);
    return true;
}

/* ---- [yolo] ---- */

dc_yolo dc_yolo_from(const dc_description *layer, dc_shape network_input, int batch) {
    const dc_yolo_options *keys = &layer->options.yolo;
    return (dc_yolo){.images = batch,
                     .anchors = layer->shape.c / (DC_FIRST_CLASS + keys->classes),
                     .classes = keys->classes,
                     .rows = layer->shape.h,
                     .columns = layer->shape.w,
                     .max_truths = (int)dc_max(keys->max, 0),
                     .image_w = (float)network_input.w,
                     .image_h = (float)network_input.h,
                     .prior_count = keys->num,
                     .priors = keys->anchors,
                     .mask = keys->mask,
                     .class_weights = keys->class_weights,
                     .iou_loss = keys->iou_loss,
                     .iou_thresh_kind = keys->iou_thresh_kind,
                     .ignore_thresh = keys->ignore_thresh,
                     .iou_thresh = keys->iou_thresh,
                     .iou_normalizer = keys->iou_normalizer,
                     .obj_normalizer = keys->obj_normalizer,
                     .cls_normalizer = keys->cls_normalizer,
                     .label_smooth_eps = keys->label_smooth_eps,
                     .max_delta = keys->max_delta,
                     .new_coords = keys->new_coords,
                     .objectness_smooth = keys->objectness_smooth,
                     .focal_loss = keys->focal_loss};
}

static dc_yolo yolo_of(const dc_op *op) { return dc_yolo_from(op->layer, op->graph->input, (int)op->y.batch); }

static dc_status yolo_plan(dc_op *op, dc_op_needs *needs) {
    const dc_yolo_options *keys = &op->layer->options.yolo;
    if (!has_whole_anchors(op, DC_FIRST_CLASS, keys->classes) || !dc_same_area(dc_x(op), &op->y))
        return dc_refuse_op(needs, WRONG_CHANNELS);
    if (!op->graph->training) return DC_OK;
    dc_yolo yolo = yolo_of(op);
    if (keys->has_map) return dc_refuse_op(needs, NO_MAP);
    if (keys->truth_thresh < 1) return dc_refuse_op(needs, "training with truth_thresh under 1 is not implemented");
    if (keys->ignore_thresh < 0) return dc_refuse_op(needs, "its ignore_thresh is under 0");
    if (!dc_yolo_mask_is_plain(&yolo)) return dc_refuse_op(needs, "its mask repeats an anchor, or names one past num");
    plan_loss(op, keys->max, needs);
    return DC_OK;
}

static dc_status yolo_forward(const dc_op *op) {
    const dc_yolo_options *keys = &op->layer->options.yolo;
    dc_head head = head_of(op, DC_FIRST_CLASS, keys->classes);
    dc_yolo_activate(&head, keys->new_coords, keys->scale_x_y, dc_x(op)->data, op->y.data);

    dc_loss_report report;
    dc_status status = DC_OK;
    if (start_loss(op, keys->classes, keys->max, &report)) {
        dc_yolo yolo = yolo_of(op);
        dc_yolo_targets targets = {
            .delta = delta_of(op, keys->max), .tracks = keys->labels, .classes = keys->class_ids};
        status = dc_yolo_loss(&yolo, op->y.data, (const dc_truth *)op->scratch, targets, &report.yolo);
        report.cost = dc_yolo_cost(&yolo, report.yolo, keys->show_details);
    }
    if (op->report) *op->report = report;
    return status;
}

const dc_op_kind dc_yolo_op = {
    .name = "yolo", .plan = yolo_plan, .forward = yolo_forward, .backward = backward, .is_loss = true};

/* ---- [region] ---- */

static dc_status region_plan(dc_op *op, dc_op_needs *needs) {
    const dc_region_options *keys = &op->layer->options.region;
    if (keys->has_tree) return dc_refuse_op(needs, "a softmax tree is not implemented");
    if (keys->coords != DC_OBJECTNESS) return dc_refuse_op(needs, "coords other than 4 are not implemented");
    if (!has_whole_anchors(op, DC_FIRST_CLASS, keys->classes) ||
        head_of(op, DC_FIRST_CLASS, keys->classes).anchors != (size_t)keys->num)
        return dc_refuse_op(needs, WRONG_CHANNELS);
    if (!op->graph->training) return DC_OK;
    if (keys->has_map) return dc_refuse_op(needs, NO_MAP);
    if (!keys->anchors) return dc_refuse_op(needs, "it has no anchors");
    plan_loss(op, keys->max, needs);
    return DC_OK;
}

static dc_status region_forward(const dc_op *op) {
    const dc_region_options *keys = &op->layer->options.region;
    dc_head head = head_of(op, DC_FIRST_CLASS, keys->classes);
    dc_region_activate(&head, keys->softmax, dc_x(op)->data, op->y.data);

    dc_loss_report report;
    dc_status status = DC_OK;
    if (start_loss(op, keys->classes, keys->max, &report)) {
        dc_region region = {.images = (int)op->y.batch,
                            .anchors = keys->num,
                            .classes = keys->classes,
                            .rows = (int)dc_x(op)->height,
                            .columns = (int)dc_x(op)->width,
                            .max_truths = (int)dc_max(keys->max, 0),
                            .priors = keys->anchors,
                            .keys = keys->loss,
                            .seen = op->batch->seen};
        status =
            dc_region_loss(&region, op->y.data, (const dc_truth *)op->scratch, delta_of(op, keys->max), &report.yolo);
        report.cost = report.yolo.box_squares + report.yolo.other_squares;
    }
    if (op->report) *op->report = report;
    return status;
}

const dc_op_kind dc_region_op = {
    .name = "region", .plan = region_plan, .forward = region_forward, .backward = backward, .is_loss = true};

/* ---- Heads that only infer. ---- */

static dc_status plan_inference(dc_op *op, dc_op_needs *needs) {
    return op->graph->training ? dc_refuse_op(needs, INFERENCE_ONLY) : DC_OK;
}

static dc_status gaussian_plan(dc_op *op, dc_op_needs *needs) {
    if (!has_whole_anchors(op, DC_GAUSSIAN_FIRST_CLASS, op->layer->options.yolo.classes))
        return dc_refuse_op(needs, WRONG_CHANNELS);
    return plan_inference(op, needs);
}

static dc_status gaussian_forward(const dc_op *op) {
    const dc_yolo_options *keys = &op->layer->options.yolo;
    dc_head head = head_of(op, DC_GAUSSIAN_FIRST_CLASS, keys->classes);
    dc_gaussian_yolo_activate(&head, keys->scale_x_y, dc_x(op)->data, op->y.data);
    return DC_OK;
}

const dc_op_kind dc_gaussian_yolo_op = {
    .name = "Gaussian_yolo", .plan = gaussian_plan, .forward = gaussian_forward, .backward = backward};

static size_t detection_cells(const dc_op *op) {
    size_t side = (size_t)op->layer->options.detection.side;
    return side * side;
}

static dc_status detection_plan(dc_op *op, dc_op_needs *needs) {
    int classes = op->layer->options.detection.classes;
    if (op->layer->options.detection.side < 1 || classes < 1 ||
        detection_cells(op) > dc_floats_per_image(&op->y) / (size_t)classes)
        return dc_refuse_op(needs, "its input does not match its side and classes");
    return plan_inference(op, needs);
}

/* Each image starts with every cell's classes. */
static dc_status detection_forward(const dc_op *op) {
    size_t count = dc_floats_in(&op->y);
    dc_copy_scaled(dc_x(op)->data, 1, op->y.data, count, DC_OVERWRITE);
    for (size_t at = 0; op->layer->options.detection.softmax && at < count; at += dc_floats_per_image(&op->y))
        dc_softmax_forward(op->y.data + at, 1, op->y.data + at, detection_cells(op),
                           (size_t)op->layer->options.detection.classes);
    return DC_OK;
}

const dc_op_kind dc_detection_op = {
    .name = "detection", .plan = detection_plan, .forward = detection_forward, .backward = backward};

/* It is only a loss: Darknet leaves its output at zero. */
static dc_status contrastive_forward(const dc_op *op) {
    dc_zero(op->y.data, dc_floats_in(&op->y));
    return DC_OK;
}

static dc_status contrastive_backward(const dc_op *op) {
    dc_dx_to_add_to(op);
    return DC_OK;
}

const dc_op_kind dc_contrastive_op = {
    .name = "contrastive", .plan = plan_inference, .forward = contrastive_forward, .backward = contrastive_backward};
