/* The [yolo] loss, one cell of one anchor at a time, written once for the CPU and for CUDA. Starting from a zero delta:
 *
 *   dc_yolo_background(yolo, cell, dc_yolo_overlaps(...));
 *   for each truth, in order: if it is at this cell and dc_yolo_claim() says so, dc_yolo_assign();
 *   if any was assigned, dc_yolo_finish();
 *   add the square of the objectness delta to the totals' other_squares. */
#ifndef DC_LAYERS_YOLO_FORMULAS_H
#define DC_LAYERS_YOLO_FORMULAS_H

#include "layers/box_formulas.h"

/* A head's tensors are [images, anchors, entries, rows, columns], and these are the entries. */
enum { DC_BOX_X, DC_BOX_Y, DC_BOX_W, DC_BOX_H, DC_OBJECTNESS, DC_FIRST_CLASS };

/* Darknet's record for one object. Each image has max_truths of them, which end at the first with x = 0. */
typedef struct dc_truth {
    dc_box box;
    float class_id, track_id;
} dc_truth;

/* Names that are not explained are the cfg's keys. */
typedef struct dc_yolo {
    int images, anchors, classes, rows, columns, max_truths;
    float image_w, image_h;
    int prior_count;
    const float *priors;        /* [prior_count, 2]: the cfg's anchors, in pixels */
    const int *mask;            /* each anchor's prior */
    const float *class_weights; /* null for ones */
    dc_box_loss iou_loss, iou_thresh_kind;
    float ignore_thresh, iou_thresh, iou_normalizer, obj_normalizer, cls_normalizer, label_smooth_eps, max_delta;
    bool new_coords, objectness_smooth, focal_loss;
} dc_yolo;

/* Its entries lie rows * columns apart. */
typedef struct dc_yolo_cell {
    const float *output;
    float *delta;
    int anchor, row, column;
} dc_yolo_cell;

DC_INLINE ptrdiff_t dc_yolo_entry(const dc_yolo *yolo, int entry) {
    return (ptrdiff_t)entry * yolo->rows * yolo->columns;
}

DC_INLINE float dc_yolo_prior_w(const dc_yolo *yolo, int prior) { return yolo->priors[2 * prior] / yolo->image_w; }
DC_INLINE float dc_yolo_prior_h(const dc_yolo *yolo, int prior) { return yolo->priors[2 * prior + 1] / yolo->image_h; }

DC_INLINE int dc_count_truths(const dc_truth *truths, int max_truths) {
    int count = 0;
    while (count < max_truths && truths[count].box.x != 0) count++;
    return count;
}

DC_INLINE int dc_truth_count(const dc_yolo *yolo, const dc_truth *truths) {
    return dc_count_truths(truths, yolo->max_truths);
}

/* row * columns + column, of the cell that holds the truth's centre. */
DC_INLINE int dc_cell_of(dc_box truth, int rows, int columns) {
    return (int)(truth.y * (float)rows) * columns + (int)(truth.x * (float)columns);
}

DC_INLINE int dc_truth_cell(const dc_yolo *yolo, dc_box truth) { return dc_cell_of(truth, yolo->rows, yolo->columns); }

typedef struct dc_boxes {
    dc_vec x, y, w, h;
} dc_boxes;

/* How many times its prior's length a side is. */
DC_INLINE dc_vec dc_yolo_stretch(const dc_yolo *yolo, dc_vec entry) {
    if (yolo->new_coords) return entry * entry * 4.F;
    return dc_vexp(entry);
}

/* The boxes of up to `count` cells in a row, the first of which `output` points at. `cells` holds their numbers. */
DC_INLINE dc_boxes dc_yolo_boxes(const dc_yolo *yolo, int anchor, const float *output, dc_vec cells, ptrdiff_t count) {
    float rows = (float)yolo->rows, columns = (float)yolo->columns;
    dc_vec row = dc_vfloor((cells + 0.5F) / columns);
    dc_vec w = dc_vload_first(output + dc_yolo_entry(yolo, DC_BOX_W), count);
    dc_vec h = dc_vload_first(output + dc_yolo_entry(yolo, DC_BOX_H), count);
    dc_boxes boxes = {(cells - row * columns + dc_vload_first(output + dc_yolo_entry(yolo, DC_BOX_X), count)) / columns,
                      (row + dc_vload_first(output + dc_yolo_entry(yolo, DC_BOX_Y), count)) / rows,
                      dc_yolo_stretch(yolo, w) * dc_yolo_prior_w(yolo, yolo->mask[anchor]),
                      dc_yolo_stretch(yolo, h) * dc_yolo_prior_h(yolo, yolo->mask[anchor])};
    return boxes;
}

DC_INLINE dc_vec dc_shared_lengths(dc_vec centre, dc_vec length, float other_centre, float other_length) {
    dc_vec low = dc_vmax(centre - length * 0.5F, dc_vsplat(other_centre - other_length / 2));
    dc_vec high = dc_vmin(centre + length * 0.5F, dc_vsplat(other_centre + other_length / 2));
    return dc_vmax(high - low, dc_vzero());
}

/* Each box's largest intersection over union with any of the truths. */
DC_INLINE dc_vec dc_yolo_overlaps(dc_boxes b, const dc_truth *truths, int count) {
    dc_vec largest = dc_vzero();
    for (int i = 0; i < count; i++) {
        dc_box t = truths[i].box;
        dc_vec both = dc_shared_lengths(b.x, b.w, t.x, t.w) * dc_shared_lengths(b.y, b.h, t.y, t.h);
        largest = dc_vmax(both / (b.w * b.h + t.w * t.h - both), largest); /* 0 / 0 leaves it as it was */
    }
    return largest;
}

/* The rest is for one lane. */
#if DC_LANES == 1

DC_INLINE bool dc_yolo_sees_a_class(const dc_yolo *yolo, dc_yolo_cell cell) {
    for (int c = 0; c < yolo->classes; c++)
        if (cell.output[dc_yolo_entry(yolo, DC_FIRST_CLASS + c)] > 0.25F) return true;
    return false;
}

/* Pushes the objectness to 0, unless the cell has as good as found an object. */
DC_INLINE void dc_yolo_background(const dc_yolo *yolo, dc_yolo_cell cell, float overlap) {
    float objectness = cell.output[dc_yolo_entry(yolo, DC_OBJECTNESS)], target = 0;
    if (overlap > yolo->ignore_thresh && dc_yolo_sees_a_class(yolo, cell))
        target = yolo->objectness_smooth ? overlap : objectness;
    cell.delta[dc_yolo_entry(yolo, DC_OBJECTNESS)] = yolo->obj_normalizer * (target - objectness);
}

/* Only the best claim sets the layer's labels and class_ids. */
typedef enum dc_claim { DC_NO_CLAIM, DC_CLOSE_CLAIM, DC_BEST_CLAIM } dc_claim;

DC_INLINE dc_claim dc_yolo_claim(const dc_yolo *yolo, int anchor, dc_box truth) {
    int best = 0, own = yolo->mask[anchor];
    float best_iou = 0;
    for (int p = 0; p < yolo->prior_count; p++) {
        float iou = dc_box_likeness(DC_BOX_IOU, dc_yolo_prior_w(yolo, p), dc_yolo_prior_h(yolo, p), truth);
        if (iou > best_iou) {
            best_iou = iou;
            best = p;
        }
    }
    if (best == own) return DC_BEST_CLAIM;
    float like = dc_box_likeness(yolo->iou_thresh_kind, dc_yolo_prior_w(yolo, own), dc_yolo_prior_h(yolo, own), truth);
    return yolo->iou_thresh < 1 && like > yolo->iou_thresh ? DC_CLOSE_CLAIM : DC_NO_CLAIM;
}

/* The entries that would give exactly this box. */
DC_INLINE dc_box dc_yolo_encode(const dc_yolo *yolo, dc_yolo_cell cell, dc_box box) {
    int prior = yolo->mask[cell.anchor];
    float w = box.w / dc_yolo_prior_w(yolo, prior), h = box.h / dc_yolo_prior_h(yolo, prior);
    dc_box entries = {box.x * (float)yolo->columns - (float)cell.column, box.y * (float)yolo->rows - (float)cell.row,
                      yolo->new_coords ? sqrtf(w / 4) : logf(w), yolo->new_coords ? sqrtf(h / 4) : logf(h)};
    return entries;
}

DC_INLINE void dc_yolo_assign_box(const dc_yolo *yolo, dc_yolo_cell cell, dc_box truth, float weight,
                                  dc_yolo_totals *totals) {
    dc_boxes lane = dc_yolo_boxes(yolo, cell.anchor, cell.output, (float)(cell.row * yolo->columns + cell.column), 1);
    dc_box box = {lane.x, lane.y, lane.w, lane.h};
    totals->iou += dc_box_iou(dc_box_pair_of(box, truth));
    totals->giou += dc_box_giou(dc_box_pair_of(box, truth));
    box.w = box.w == 0 ? 1 : box.w;
    box.h = box.h == 0 ? 1 : box.h;

    bool squared_error = yolo->iou_loss == DC_BOX_MSE, rewritten = false;
    dc_box aim = squared_error ? dc_yolo_encode(yolo, cell, truth) : dc_box_slopes(yolo->iou_loss, box, truth);
    const float aims[] = {aim.x, aim.y, aim.w, aim.h};
    for (int e = DC_BOX_X; e <= DC_BOX_H; e++) {
        float output = cell.output[dc_yolo_entry(yolo, e)], step = aims[e] * weight;
        if (squared_error) {
            step = (2 - truth.w * truth.h) * (aims[e] - output) * weight;
        } else {
            if (e >= DC_BOX_W && !yolo->new_coords) step *= expf(output);
            step = isfinite(step) ? fmaxf(-yolo->max_delta, fminf(yolo->max_delta, step)) : 0;
        }
        rewritten = rewritten || cell.delta[dc_yolo_entry(yolo, e)] != 0;
        cell.delta[dc_yolo_entry(yolo, e)] += step;
    }
    totals->assigned++;
    totals->rewritten += rewritten;
}

/* What the focal loss multiplies the classes' deltas by, given the output for the true class. */
DC_INLINE float dc_focal_factor(float output) {
    float p = output + 1e-15F;
    return -0.5F * (1 - p) * (2 * p * logf(p) + p - 1);
}

DC_INLINE void dc_yolo_assign_class(const dc_yolo *yolo, dc_yolo_cell cell, int class_id, float weight) {
    const float *output = cell.output + dc_yolo_entry(yolo, DC_FIRST_CLASS);
    float *delta = cell.delta + dc_yolo_entry(yolo, DC_FIRST_CLASS);
    float no = yolo->label_smooth_eps / 2, yes = 1 - no, factor = 1;
    ptrdiff_t own = dc_yolo_entry(yolo, class_id);
    if (delta[own] != 0) { /* A second object in this cell leaves the first one's class standing. */
        delta[own] = (yes - output[own]) * weight;
        return;
    }
    if (yolo->focal_loss) {
        no = 0;
        yes = 1;
        factor = dc_focal_factor(output[own]);
    }
    for (int c = 0; c < yolo->classes; c++)
        delta[dc_yolo_entry(yolo, c)] = ((c == class_id ? yes : no) - output[dc_yolo_entry(yolo, c)]) * factor;
    if (yolo->class_weights && !yolo->focal_loss) delta[own] *= weight * yolo->cls_normalizer;
}

DC_INLINE void dc_yolo_assign(const dc_yolo *yolo, dc_yolo_cell cell, dc_truth truth, dc_yolo_totals *totals) {
    ptrdiff_t objectness = dc_yolo_entry(yolo, DC_OBJECTNESS);
    float weight = yolo->class_weights ? yolo->class_weights[(int)truth.class_id] : 1;
    dc_yolo_assign_box(yolo, cell, truth.box, yolo->iou_normalizer * weight, totals);
    if (!yolo->objectness_smooth || cell.delta[objectness] == 0)
        cell.delta[objectness] = weight * yolo->obj_normalizer * (1 - cell.output[objectness]);
    dc_yolo_assign_class(yolo, cell, (int)truth.class_id, weight);
}

/* Shares the box's delta among the classes that pull at it, and counts the box's and the classes' squares. */
DC_INLINE void dc_yolo_finish(const dc_yolo *yolo, dc_yolo_cell cell, dc_yolo_totals *totals) {
    int pulling = 0;
    for (int c = 0; c < yolo->classes; c++) {
        float delta = cell.delta[dc_yolo_entry(yolo, DC_FIRST_CLASS + c)];
        pulling += delta > 0;
        totals->other_squares += delta * delta;
    }
    bool share = yolo->iou_thresh < 1 && pulling > 0 && cell.delta[dc_yolo_entry(yolo, DC_OBJECTNESS)] != 0;
    for (int e = DC_BOX_X; e <= DC_BOX_H; e++) {
        float *delta = &cell.delta[dc_yolo_entry(yolo, e)];
        if (share) *delta /= (float)pulling;
        totals->box_squares += *delta * *delta;
    }
}

DC_INLINE void dc_yolo_add_totals(dc_yolo_totals *sum, dc_yolo_totals part) {
    sum->iou += part.iou;
    sum->giou += part.giou;
    sum->assigned += part.assigned;
    sum->rewritten += part.rewritten;
    sum->box_squares += part.box_squares;
    sum->other_squares += part.other_squares;
}

#endif
#endif
