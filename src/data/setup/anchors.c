#include "anchors.h"

#include "base/random.h"
#include "parser/model.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 10000, STARTS = 8, MOST_STEPS = 50 };

dc_anchors dc_anchors_of(const dc_network *network) {
    dc_anchors anchors = {0};
    bool shared = dc_heads_share_anchors(network);
    for (const dc_node *head = network->nodes; head < network->nodes + network->size; head++) {
        const double *values;
        int pairs = dc_layer_list(&head->layer, "anchors", &values) / 2;
        if (pairs > dc_int(head, "num")) pairs = dc_int(head, "num");
        if (anchors.count + pairs > DC_MOST_ANCHORS) return (dc_anchors){0};
        bool in_cells = head->layer.type == DC_LAYER_REGION;
        for (int i = 0; i < pairs; i++, values += 2)
            anchors.sizes[anchors.count++] =
                (dc_box_size){.width = (float)(values[0] * (in_cells ? head->layer.step_w : 1)),
                              .height = (float)(values[1] * (in_cells ? head->layer.step_h : 1))};
        if (pairs && shared) break;
    }
    return anchors;
}

static float area_of(dc_box_size size) { return size.width * size.height; }

static float smaller(float a, float b) { return a < b ? a : b; }

double dc_best_overlap(const dc_anchors *anchors, dc_box_size box, int *best) {
    float most = 0;
    int index = 0;
    for (int i = 0; i < anchors->count; i++) {
        dc_box_size anchor = anchors->sizes[i];
        float shared = smaller(anchor.width, box.width) * smaller(anchor.height, box.height);
        float overlap = shared / (area_of(anchor) + area_of(box) - shared);
        if (!(overlap > most)) continue;
        most = overlap;
        index = i;
    }
    if (best) *best = index;
    return most;
}

double dc_anchor_fit(const dc_anchors *anchors, dc_box_sizes boxes) {
    double sum = 0;
    for (size_t i = 0; i < boxes.count; i++) sum += dc_best_overlap(anchors, boxes.items[i], NULL);
    return boxes.count ? sum / (double)boxes.count : 0;
}

static double distance_squared(const dc_anchors *anchors, dc_box_size box) {
    double distance = 1 - dc_best_overlap(anchors, box, NULL);
    return distance < 1e-3 ? 0 : distance * distance;
}

/* k-means++: each next anchor is a box, drawn with a chance that grows with its distance from those so far. */
static dc_anchors draw_anchors(dc_box_sizes boxes, int count, uint64_t *random) {
    dc_anchors anchors = {0};
    while (anchors.count < count) {
        double total = 0;
        for (size_t i = 0; i < boxes.count; i++) total += distance_squared(&anchors, boxes.items[i]);
        if (total == 0) break;
        double left = dc_random(random) * total;
        size_t drawn = 0;
        for (; drawn + 1 < boxes.count; drawn++) {
            left -= distance_squared(&anchors, boxes.items[drawn]);
            if (left < 0) break;
        }
        anchors.sizes[anchors.count++] = boxes.items[drawn];
    }
    return anchors;
}

/* Moves each anchor to the geometric mean of the boxes nearest to it: overlap depends on ratios, not differences. */
static dc_anchors step(const dc_anchors *anchors, dc_box_sizes boxes) {
    double log_width[DC_MOST_ANCHORS] = {0};
    double log_height[DC_MOST_ANCHORS] = {0};
    int members[DC_MOST_ANCHORS] = {0};
    for (size_t i = 0; i < boxes.count; i++) {
        int best;
        dc_best_overlap(anchors, boxes.items[i], &best);
        log_width[best] += logf(boxes.items[i].width);
        log_height[best] += logf(boxes.items[i].height);
        members[best]++;
    }
    dc_anchors moved = *anchors;
    for (int i = 0; i < moved.count; i++)
        if (members[i])
            moved.sizes[i] = (dc_box_size){.width = (float)exp(log_width[i] / members[i]),
                                           .height = (float)exp(log_height[i] / members[i])};
    return moved;
}

/* Steps while that helps, and returns the fit. */
static double settle(dc_anchors *anchors, dc_box_sizes boxes) {
    double fit = dc_anchor_fit(anchors, boxes);
    for (int i = 0; i < MOST_STEPS; i++) {
        dc_anchors moved = step(anchors, boxes);
        double moved_fit = dc_anchor_fit(&moved, boxes);
        if (moved_fit <= fit) break;
        *anchors = moved;
        fit = moved_fit;
    }
    return fit;
}

static int by_area(const void *left, const void *right) {
    float a = area_of(*(const dc_box_size *)left);
    float b = area_of(*(const dc_box_size *)right);
    return (a > b) - (a < b);
}

bool dc_cluster_anchors(dc_box_sizes boxes, int count, dc_anchors *out) {
    *out = (dc_anchors){0};
    dc_box_size *chosen = malloc(MOST_SAMPLES * sizeof *chosen);
    if (!chosen) return false;
    uint64_t random = 1;
    dc_box_sizes sample = {.items = chosen, .count = boxes.count < MOST_SAMPLES ? boxes.count : MOST_SAMPLES};
    for (size_t i = 0; i < sample.count; i++) {
        size_t index = sample.count == boxes.count ? i : (size_t)(dc_random(&random) * (double)boxes.count);
        chosen[i] =
            (dc_box_size){.width = fmaxf(boxes.items[index].width, 1), .height = fmaxf(boxes.items[index].height, 1)};
    }
    double best_fit = 0;
    for (int i = 0; i < STARTS; i++) {
        dc_anchors anchors = draw_anchors(sample, count, &random);
        double fit = settle(&anchors, sample);
        if (fit <= best_fit) continue;
        best_fit = fit;
        *out = anchors;
    }
    free(chosen);
    qsort(out->sizes, (size_t)out->count, sizeof *out->sizes, by_area);
    return true;
}
