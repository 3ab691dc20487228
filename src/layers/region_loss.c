/* The [region] loss of YOLOv2. Every anchor of every cell is first treated as background. Then each object takes the
 * anchor of its cell that is most like it in shape, and a later object replaces an earlier one there. */
#include "layers/elementwise.h"
#include "layers/head.h"
#include "layers/kernels.h"
#include "layers/split.h"

#include <stdlib.h>

/* Until this many images have been seen, every box is pulled gently towards its prior. */
enum { WARM_UP_IMAGES = 12800 };
static const float WARM_UP_SCALE = 0.01F;

typedef struct loss_job {
    const dc_region *region;
    const float *output;
    const dc_truth *truths;
    float *delta;
    dc_yolo_totals *totals; /* one for each image */
} loss_job;

/* One anchor of one cell. Its outputs are next to each other, and its deltas lie `cells` apart. */
typedef struct slot {
    const dc_region *region;
    const float *output;
    float *delta;
    ptrdiff_t cells;
    int row, column;
    float prior_w, prior_h; /* as fractions of the image */
} slot;

static slot slot_at(const loss_job *job, size_t image, int cell, int anchor) {
    const dc_region *region = job->region;
    size_t cells = (size_t)region->rows * (size_t)region->columns;
    size_t anchors = (size_t)region->anchors;
    size_t entries = DC_FIRST_CLASS + (size_t)region->classes;
    return (slot){.region = region,
                  .output = job->output + ((image * cells + (size_t)cell) * anchors + (size_t)anchor) * entries,
                  .delta = job->delta + (image * anchors + (size_t)anchor) * entries * cells + cell,
                  .cells = (ptrdiff_t)cells,
                  .row = cell / region->columns,
                  .column = cell % region->columns,
                  .prior_w = region->priors[2 * (ptrdiff_t)anchor] / (float)region->columns,
                  .prior_h = region->priors[2 * (ptrdiff_t)anchor + 1] / (float)region->rows};
}

static float logistic(float x) { return 1 / (1 + expf(-x)); }

static dc_box predicted_box(const slot *s) {
    return (dc_box){.x = ((float)s->column + logistic(s->output[DC_BOX_X])) / (float)s->region->columns,
                    .y = ((float)s->row + logistic(s->output[DC_BOX_Y])) / (float)s->region->rows,
                    .w = expf(s->output[DC_BOX_W]) * s->prior_w,
                    .h = expf(s->output[DC_BOX_H]) * s->prior_h};
}

/* The squared error's delta at the input of a logistic whose output is `value`. */
static float pull_logistic(float value, float target, float scale) {
    return scale * (target - value) * value * (1 - value);
}

static void pull_box(const slot *s, dc_box target, float scale) {
    float x = target.x * (float)s->region->columns - (float)s->column;
    float y = target.y * (float)s->region->rows - (float)s->row;
    s->delta[DC_BOX_X * s->cells] = pull_logistic(logistic(s->output[DC_BOX_X]), x, scale);
    s->delta[DC_BOX_Y * s->cells] = pull_logistic(logistic(s->output[DC_BOX_Y]), y, scale);
    s->delta[DC_BOX_W * s->cells] = scale * (logf(target.w / s->prior_w) - s->output[DC_BOX_W]);
    s->delta[DC_BOX_H * s->cells] = scale * (logf(target.h / s->prior_h) - s->output[DC_BOX_H]);
}

static void pull_objectness(const slot *s, float target, float scale) {
    s->delta[DC_OBJECTNESS * s->cells] = pull_logistic(s->output[DC_OBJECTNESS], target, scale);
}

static void pull_classes(const slot *s, int class_id, float scale) {
    const float *classes = s->output + DC_FIRST_CLASS;
    if (s->region->keys.focal_loss) scale *= dc_focal_factor(classes[class_id]);
    for (int c = 0; c < s->region->classes; c++)
        s->delta[(DC_FIRST_CLASS + c) * s->cells] = scale * ((float)(c == class_id) - classes[c]);
}

static void treat_as_background(const slot *s, const dc_truth *truths, int count) {
    const dc_region_keys *keys = &s->region->keys;
    dc_box box = predicted_box(s);
    const dc_truth *closest = NULL;
    float overlap = 0;
    for (int i = 0; i < count; i++) {
        float iou = dc_box_iou(dc_box_pair_of(box, truths[i].box));
        if (!(iou > overlap)) continue;
        overlap = iou;
        closest = &truths[i];
    }
    if (keys->classfix == -1)
        pull_objectness(s, overlap, keys->noobject_scale);
    else if (!(overlap > keys->thresh))
        pull_objectness(s, 0, keys->noobject_scale);
    else if (keys->classfix > 0 && closest)
        pull_classes(s, (int)closest->class_id,
                     keys->class_scale * (keys->classfix == 2 ? s->output[DC_OBJECTNESS] : 1));

    if (s->region->seen >= WARM_UP_IMAGES) return;
    dc_box prior = {.x = ((float)s->column + 0.5F) / (float)s->region->columns,
                    .y = ((float)s->row + 0.5F) / (float)s->region->rows,
                    .w = s->prior_w,
                    .h = s->prior_h};
    pull_box(s, prior, WARM_UP_SCALE);
}

static slot slot_for(const loss_job *job, size_t image, dc_box truth) {
    const dc_region *region = job->region;
    int cell = dc_cell_of(truth, region->rows, region->columns);
    int best = 0;
    float best_iou = 0;
    for (int anchor = 0; anchor < region->anchors; anchor++) {
        slot s = slot_at(job, image, cell, anchor);
        dc_box shape = region->keys.bias_match ? (dc_box){.w = s.prior_w, .h = s.prior_h} : predicted_box(&s);
        float iou = dc_box_likeness(DC_BOX_IOU, shape.w, shape.h, truth);
        if (!(iou > best_iou)) continue;
        best_iou = iou;
        best = anchor;
    }
    return slot_at(job, image, cell, best);
}

static void assign(const loss_job *job, size_t image, dc_truth truth) {
    const dc_region_keys *keys = &job->region->keys;
    slot s = slot_for(job, image, truth.box);
    float iou = dc_box_iou(dc_box_pair_of(predicted_box(&s), truth.box));
    pull_box(&s, truth.box, keys->coord_scale);
    pull_objectness(&s, keys->rescore ? iou : 1, keys->object_scale);
    pull_classes(&s, (int)truth.class_id, keys->class_scale);
    job->totals[image].iou += iou;
    job->totals[image].assigned++;
}

static void add_squares(const loss_job *job, size_t image) {
    for (int anchor = 0; anchor < job->region->anchors; anchor++) {
        slot s = slot_at(job, image, 0, anchor);
        const float *others = s.delta + DC_OBJECTNESS * s.cells;
        job->totals[image].box_squares += dc_spans()->dot(s.delta, s.delta, (size_t)(DC_OBJECTNESS * s.cells));
        job->totals[image].other_squares +=
            dc_spans()->dot(others, others, (size_t)((1 + job->region->classes) * s.cells));
    }
}

static void image_losses(const void *data, size_t first, size_t end) {
    const loss_job *job = data;
    const dc_region *region = job->region;
    for (size_t image = first; image < end; image++) {
        const dc_truth *truths = job->truths + image * (size_t)region->max_truths;
        int count = dc_count_truths(truths, region->max_truths);
        for (int cell = 0; cell < region->rows * region->columns; cell++) {
            for (int anchor = 0; anchor < region->anchors; anchor++) {
                slot s = slot_at(job, image, cell, anchor);
                treat_as_background(&s, truths, count);
            }
        }
        for (int i = 0; i < count; i++) assign(job, image, truths[i]);
        add_squares(job, image);
    }
}

dc_status dc_region_loss(const dc_region *region, const float *output, const dc_truth *truths, float *delta,
                         dc_yolo_totals *totals) {
    size_t images = (size_t)region->images;
    size_t slots = (size_t)region->rows * (size_t)region->columns * (size_t)region->anchors;
    loss_job job = {.region = region, .output = output, .truths = truths, .delta = delta};
    job.totals = calloc(images, sizeof *job.totals);
    if (!job.totals) return DC_NO_MEMORY;
    dc_zero(delta, images * slots * (DC_FIRST_CLASS + (size_t)region->classes));
    dc_split(images, 256 * slots, image_losses, &job);
    *totals = (dc_yolo_totals){0};
    for (size_t image = 0; image < images; image++) dc_yolo_add_totals(totals, job.totals[image]);
    free(job.totals);
    return DC_OK;
}
