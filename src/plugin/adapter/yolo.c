#include "plugin/adapter/yolo.h"

#include "layers/head.h"
#include "plugin/adapter/host.h"

#include <stdio.h>

void dc_describe_yolo(const dc_host_layer *l, dc_yolo_options *options) {
    options->classes = l->classes;
    options->num = l->total;
    options->anchors = l->biases;
    options->mask = l->mask;
    options->class_weights = l->classes_multipliers;
    options->max = l->max_boxes;
    options->scale_x_y = l->scale_x_y;
    options->iou_loss = l->iou_loss;
    options->iou_thresh_kind = l->iou_thresh_kind;
    options->ignore_thresh = l->ignore_thresh;
    options->truth_thresh = l->truth_thresh;
    options->iou_thresh = l->iou_thresh;
    options->iou_normalizer = l->iou_normalizer;
    options->obj_normalizer = l->obj_normalizer;
    options->cls_normalizer = l->cls_normalizer;
    options->label_smooth_eps = l->label_smooth_eps;
    options->max_delta = l->max_delta;
    options->new_coords = l->new_coords;
    options->objectness_smooth = l->objectness_smooth;
    options->focal_loss = l->focal_loss;
    options->show_details = l->show_details;
    options->has_map = l->map != NULL;
    options->labels = l->labels;
    options->class_ids = l->class_ids;
}

bool dc_yolo_covers_options(const dc_host_layer *l, const dc_host_network *network) {
    bool rejects_labels = network->badlabels_rejection_percentage != 0 || network->num_sigmas_reject_badlabels != 0 ||
                          network->equidistant_point;
    bool same_loss = !l->stock_loss && l->truth_size * sizeof(float) == sizeof(dc_truth);
    dc_yolo anchors = {.anchors = l->n, .prior_count = l->total, .priors = l->biases, .mask = l->mask};
    return same_loss && !rejects_labels && !network->adversarial && !l->map && l->truth_thresh >= 1 &&
           l->ignore_thresh >= 0 && dc_yolo_mask_is_plain(&anchors);
}

static bool is_plain_label(const dc_host_layer *l, const dc_truth *truth) {
    float width = (float)l->w, height = (float)l->h;
    bool on_the_grid =
        truth->box.x > 0 && truth->box.x * width < width && truth->box.y >= 0 && truth->box.y * height < height;
    return on_the_grid && truth->box.w > 0 && truth->box.h > 0 && truth->class_id >= 0 &&
           truth->class_id < (float)l->classes;
}

bool dc_yolo_covers_labels(const dc_host_layer *l, const float *truth) {
    if (!truth) return false;
    for (int image = 0; image < l->batch; image++) {
        const dc_truth *labels = (const dc_truth *)truth + (size_t)image * (size_t)l->max_boxes;
        for (int i = 0; i < l->max_boxes && labels[i].box.x != 0; i++)
            if (!is_plain_label(l, &labels[i])) return false;
    }
    return true;
}

/* People's scripts parse this line, so it keeps stock's format. */
void dc_yolo_report(const dc_host_layer *l, const dc_host_network *network, int index, dc_yolo_totals totals) {
    *network->total_bbox += totals.assigned;
    *network->rewritten_bbox += totals.rewritten;
    if (!dc_host_reports_yolo()) return;

    int count = totals.assigned ? totals.assigned : 1;
    float images = (float)l->batch;
    float loss = totals.box_squares + totals.other_squares;
    float class_loss = l->obj_normalizer * totals.other_squares;
    char details[128] = "";
    if (l->show_details)
        snprintf(details, sizeof details, "class_loss = %f, iou_loss = %f, ", class_loss / images,
                 (loss - class_loss) / images);
    const char *kind = l->iou_loss == DC_BOX_MSE ? "mse" : l->iou_loss == DC_BOX_GIOU ? "giou" : "iou";
    fprintf(stderr,
            "v3 (%s loss, Normalizer: (iou: %.2f, obj: %.2f, cls: %.2f) Region %d Avg (IOU: %f), count: %d, "
            "%stotal_loss = %f \n",
            kind, l->iou_normalizer, l->obj_normalizer, l->cls_normalizer, index, totals.iou / (float)count, count,
            details, loss / images);
}
