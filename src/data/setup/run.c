/* Whether training would run, and could learn: the schedule, the batch and the anchors. */
#include "review.h"

#include "parser/model.h"

#include <darkconv/weights.h>

#include <math.h>
#include <stdlib.h>

static void check_length(dc_review *review, const dc_node *net) {
    int end = dc_int(net, "max_batches");
    dc_place place = dc_place_of_key(&net->layer, "max_batches");
    if (!dc_sure(net, "max_batches")) return;
    if (end <= 0) {
        dc_findings_add(&review->findings, DC_CODE_RUN_LENGTH, place,
                        "%s, so Darknet %s; set it, as 'darkconv edit --data' does",
                        dc_value_of(net, "max_batches") ? "max_batches is 0" : "[net] has no max_batches",
                        review->head ? "ends training at once" : "trains without end");
        return;
    }
    dc_weights_fit fit;
    dc_weights_options options = {.skip_values = true, .for_training = true};
    if (!review->options.weights || review->options.clear ||
        dc_weights_check(review->network, review->options.weights, &options, NULL, &fit) != DC_OK)
        return;
    uint64_t batch = (uint64_t)dc_network_mini_batch(review->network) * (uint64_t)dc_int(net, "subdivisions");
    if (!fit.other_classes && fit.header.seen / batch >= (uint64_t)end) /* new heads count from 0 */
        dc_findings_add(&review->findings, DC_CODE_RUN_LENGTH, place,
                        "%.200s has seen %llu images, which at this batch is iteration %llu and not below "
                        "max_batches=%d, so training ends at once; pass %s to count from 0, or raise max_batches",
                        review->options.weights, (unsigned long long)fit.header.seen,
                        (unsigned long long)(fit.header.seen / batch), end,
                        review->options.without_darknet ? "--clear" : "-clear");
}

static void check_batch(dc_review *review, const dc_node *net) {
    const dc_network *network = review->network;
    if (!dc_sure(net, "batch") || !dc_sure(net, "subdivisions") || dc_network_mini_batch(network) > 1) return;
    bool refused = review->head && !review->options.without_darknet && network->options.host != DC_HOST_PJREDDIE;
    if (refused && dc_int(net, "subdivisions") == 1) {
        dc_findings_add(&review->findings, DC_CODE_RUN_BATCH | DC_HARMLESS, dc_place_of_key(&net->layer, "batch"),
                        "batch=1 is for inference, and Darknet refuses to train with it; batch=64 and subdivisions=16 "
                        "are usual");
        return;
    }
    for (const dc_node *node = network->nodes; node < network->nodes + network->size; node++) {
        bool normalises = node->layer.batch_normalize || node->layer.type == DC_LAYER_BATCHNORM;
        if (!normalises || dc_area(&node->out) != 1) continue;
        dc_findings_add(&review->findings, DC_CODE_RUN_BATCH, dc_place_of_key(&node->layer, "batch_normalize"),
                        "with one image in a mini-batch and a 1x1 output, batch norm has a single value to normalise, "
                        "which gives NaN or erases it; make batch/subdivisions at least 2");
    }
}

void dc_review_run(dc_review *review) {
    const dc_node *net = &review->network->nodes[-1];
    check_length(review, net);
    check_batch(review, net);
    dc_review_report(review, &review->findings, 0);
}

static int by_value(const void *left, const void *right) {
    float a = *(const float *)left;
    float b = *(const float *)right;
    return (a > b) - (a < b);
}

static dc_percentiles percentiles_of(float *values, size_t count) {
    qsort(values, count, sizeof *values, by_value);
    return (dc_percentiles){
        .low = values[count / 20], .median = values[count / 2], .high = values[count - 1 - count / 20]};
}

static void summarise_sizes(dc_review *review) {
    size_t count = (size_t)review->summary.boxes;
    float *sides = malloc(count * sizeof *sides);
    if (!sides) {
        review->findings.out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < count; i++) sides[i] = review->sizes[i].width;
    review->summary.box_width = percentiles_of(sides, count);
    for (size_t i = 0; i < count; i++) sides[i] = review->sizes[i].height;
    review->summary.box_height = percentiles_of(sides, count);
    free(sides);
}

/* Below this mean overlap, anchors are far enough from the boxes to slow learning down. COCO's own reach 0.6. */
static const double POOR_FIT = 0.4;

static double fit_if_scaled(const dc_anchors *anchors, dc_box_sizes boxes, double across, double down) {
    dc_anchors scaled = *anchors;
    for (int i = 0; i < scaled.count; i++) {
        scaled.sizes[i].width *= (float)across;
        scaled.sizes[i].height *= (float)down;
    }
    return dc_anchor_fit(&scaled, boxes);
}

/* What the anchors seem to be given in, where that is not what the head takes; else null. */
static const char *guess_other_units(const dc_review *review, const dc_anchors *anchors, dc_box_sizes boxes) {
    const dc_layer *head = review->head;
    dc_shape input = dc_network_layer(review->network, -1)->output;
    double needed = fmax(POOR_FIT, 4 * review->summary.anchor_fit);
    if (head->type == DC_LAYER_REGION) {
        if (fit_if_scaled(anchors, boxes, 1 / head->step_w, 1 / head->step_h) > needed) return "pixels";
        return fit_if_scaled(anchors, boxes, head->output.w, head->output.h) > needed ? "fractions of the image" : NULL;
    }
    if (fit_if_scaled(anchors, boxes, input.w, input.h) > needed) return "fractions of the image";
    double stride = 1;
    for (int i = 0; i < dc_network_size(review->network); i++)
        stride = fmax(stride, dc_network_layer(review->network, i)->step_w);
    return fit_if_scaled(anchors, boxes, stride, stride) > needed ? "grid cells" : NULL;
}

static void check_fit(dc_review *review, const dc_anchors *anchors, dc_box_sizes boxes) {
    double fit = review->summary.anchor_fit;
    if (fit >= POOR_FIT) return;
    dc_place place = dc_place_of_key(review->head, "anchors");
    const char *units = guess_other_units(review, anchors, boxes);
    if (units) {
        dc_findings_add(
            &review->findings, DC_CODE_ANCHOR_FIT, place,
            "the anchors seem to be in %s, but [%s] takes them in %s: a box overlaps its best one by %.0f%% "
            "on average. 'darkconv edit --data' fits new ones",
            units, dc_layer_type_name(review->head->type),
            review->head->type == DC_LAYER_REGION ? "grid cells" : "pixels of the network's input", 100 * fit);
        return;
    }
    dc_anchors better;
    if (!dc_cluster_anchors(boxes, anchors->count, &better)) review->findings.out_of_memory = true;
    double reachable = dc_anchor_fit(&better, boxes);
    if (reachable > 1.5 * fit)
        dc_findings_add(&review->findings, DC_CODE_ANCHOR_FIT, place,
                        "the anchors are a poor fit: a box overlaps its best one by %.0f%% on average, and the median "
                        "box is %.0fx%.0f pixels at the network's input. 'darkconv edit --data' fits new ones, which "
                        "reach %.0f%%",
                        100 * fit, review->summary.box_width.median, review->summary.box_height.median,
                        100 * reachable);
}

/* A head learns a box only if the box's best anchor, of all, is in its mask, or one that is passes iou_thresh. */
static void check_unused(dc_review *review, const dc_anchors *anchors, dc_box_sizes boxes) {
    dc_anchors used = {0};
    for (int i = 0; i < anchors->count; i++)
        if (dc_anchor_is_used(review->network, i)) used.sizes[used.count++] = anchors->sizes[i];
    if (!used.count || used.count == anchors->count) return;
    double threshold = dc_layer_float(&review->network->nodes[review->head->index].layer, "iou_thresh");
    size_t lost = 0;
    for (size_t i = 0; i < boxes.count; i++) {
        double best_used = dc_best_overlap(&used, boxes.items[i], NULL);
        lost += best_used < dc_best_overlap(anchors, boxes.items[i], NULL) && best_used <= threshold;
    }
    if (lost * 20 > boxes.count)
        dc_findings_add(&review->findings, DC_CODE_ANCHOR_FIT, dc_place_of_key(review->head, "mask"),
                        "%zu of the %zu boxes are nearest to an anchor that is in no head's mask, so Darknet never "
                        "learns them; put every anchor in a mask, as 'darkconv edit --data' does",
                        lost, boxes.count);
}

void dc_review_anchors(dc_review *review) {
    if (!review->summary.boxes) return;
    summarise_sizes(review);
    dc_box_sizes boxes = {.items = review->sizes, .count = (size_t)review->summary.boxes};
    dc_anchors anchors = dc_anchors_of(review->network);
    review->summary.anchor_fit = dc_anchor_fit(&anchors, boxes);
    /* After an error, the boxes that were read may not be the ones that were meant. */
    if (anchors.count && review->status == DC_OK) {
        check_fit(review, &anchors, boxes);
        if (dc_heads_share_anchors(review->network)) check_unused(review, &anchors, boxes);
    }
    dc_review_report(review, &review->findings, 0);
}
