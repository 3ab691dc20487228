#include "plugin/layers/yolo.h"

dc_yolo dc_yolo_of(const layer *l, const network *net) {
    static const dc_box_loss kinds[] = {
        [IOU] = DC_BOX_IOU, [GIOU] = DC_BOX_GIOU, [MSE] = DC_BOX_MSE, [DIOU] = DC_BOX_DIOU, [CIOU] = DC_BOX_CIOU};
    return (dc_yolo){.images = l->batch,
                     .anchors = l->n,
                     .classes = l->classes,
                     .rows = l->h,
                     .columns = l->w,
                     .max_truths = l->max_boxes,
                     .image_w = (float)net->w,
                     .image_h = (float)net->h,
                     .prior_count = l->total,
                     .priors = l->biases,
                     .mask = l->mask,
                     .class_weights = l->classes_multipliers,
                     .iou_loss = kinds[l->iou_loss],
                     .iou_thresh_kind = kinds[l->iou_thresh_kind],
                     .ignore_thresh = l->ignore_thresh,
                     .iou_thresh = l->iou_thresh,
                     .iou_normalizer = l->iou_normalizer,
                     .obj_normalizer = l->obj_normalizer,
                     .cls_normalizer = l->cls_normalizer,
                     .label_smooth_eps = l->label_smooth_eps,
                     .max_delta = l->max_delta,
                     .new_coords = l->new_coords,
                     .objectness_smooth = l->objectness_smooth,
                     .focal_loss = l->focal_loss};
}

static bool has_plain_mask(const layer *l) {
    for (int i = 0; i < l->n; i++) {
        if (l->mask[i] < 0 || l->mask[i] >= l->total) return false;
        for (int j = 0; j < i; j++)
            if (l->mask[j] == l->mask[i]) return false;
    }
    return true;
}

static bool is_plain_label(const layer *l, dc_truth truth) {
    dc_box b = truth.box;
    return b.x > 0 && b.x * (float)l->w < (float)l->w && b.y >= 0 && b.y * (float)l->h < (float)l->h && b.w > 0 &&
           b.h > 0 && truth.class_id >= 0 && truth.class_id < (float)l->classes;
}

bool dc_yolo_covered(const layer *l, const network *net, const float *truth) {
    bool rejects_labels =
        net->badlabels_rejection_percentage != 0 || net->num_sigmas_reject_badlabels != 0 || net->equidistant_point;
    if (!truth || rejects_labels || net->adversarial || l->map || l->truth_thresh < 1 || l->ignore_thresh < 0 ||
        l->truth_size * sizeof *truth != sizeof(dc_truth) || !has_plain_mask(l))
        return false;
    dc_yolo yolo = dc_yolo_of(l, net);
    for (int image = 0; image < l->batch; image++) {
        const dc_truth *truths = (const dc_truth *)truth + (size_t)image * (size_t)l->max_boxes;
        for (int i = dc_truth_count(&yolo, truths); i--;)
            if (!is_plain_label(l, truths[i])) return false;
    }
    return true;
}

/* People's scripts parse this line, so it keeps stock's format. */
void dc_yolo_report(const layer *l, const network_state *state, dc_yolo_totals totals) {
    int count = totals.assigned ? totals.assigned : 1;
    float loss = totals.box_squares + totals.other_squares, class_loss = l->obj_normalizer * totals.other_squares;
    float misfit = (float)totals.assigned - (l->iou_loss == GIOU ? totals.giou : totals.iou), images = (float)l->batch;
    *l->cost = l->show_details && l->iou_loss != MSE ? l->iou_normalizer * misfit / (float)count + class_loss : loss;
    *state->net.total_bbox += totals.assigned;
    *state->net.rewritten_bbox += totals.rewritten;

    char details[128] = "";
    if (l->show_details)
        snprintf(details, sizeof details, "class_loss = %f, iou_loss = %f, ", class_loss / images,
                 (loss - class_loss) / images);
    const char *kind = l->iou_loss == MSE ? "mse" : l->iou_loss == GIOU ? "giou" : "iou";
    fprintf(stderr,
            "v3 (%s loss, Normalizer: (iou: %.2f, obj: %.2f, cls: %.2f) Region %d Avg (IOU: %f), count: %d, "
            "%stotal_loss = %f \n",
            kind, l->iou_normalizer, l->obj_normalizer, l->cls_normalizer, state->index, totals.iou / (float)count,
            count, details, loss / images);
}
