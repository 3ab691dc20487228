#include "layers/elementwise.h"
#include "layers/head.h"
#include "layers/kernels.h"
#include "layers/split.h"

#include <stdlib.h>

typedef struct loss_job {
    const dc_yolo *yolo;
    const float *output;
    const dc_truth *truths;
    dc_yolo_targets targets;
    dc_yolo_totals *totals; /* one for each item */
} loss_job;

/* An item is one anchor of one image. */
static dc_yolo_cell cell_at(const loss_job *job, size_t item, int number) {
    const dc_yolo *yolo = job->yolo;
    size_t at = item * (size_t)dc_yolo_entry(yolo, DC_FIRST_CLASS + yolo->classes) + (size_t)number;
    return (dc_yolo_cell){.output = job->output + at,
                          .delta = job->targets.delta + at,
                          .anchor = (int)(item % (size_t)yolo->anchors),
                          .row = number / yolo->columns,
                          .column = number % yolo->columns};
}

static void assign_truths(const loss_job *job, size_t item, const dc_truth *truths, int count) {
    const dc_yolo *yolo = job->yolo;
    size_t first_cell = item * (size_t)dc_yolo_entry(yolo, 1);
    int taken[count + 1], taken_count = 0;
    for (const dc_truth *truth = truths; truth < truths + count; truth++) {
        int number = dc_truth_cell(yolo, truth->box), known = 0;
        dc_yolo_cell cell = cell_at(job, item, number);
        dc_claim claim = dc_yolo_claim(yolo, cell.anchor, truth->box);
        if (claim == DC_NO_CLAIM) continue;
        dc_yolo_assign(yolo, cell, *truth, &job->totals[item]);
        if (claim == DC_BEST_CLAIM && job->targets.tracks) {
            job->targets.tracks[first_cell + number] = (int)truth->track_id;
            job->targets.classes[first_cell + number] = (int)truth->class_id;
        }
        while (known < taken_count && taken[known] != number) known++;
        if (known == taken_count) taken[taken_count++] = number;
    }
    for (int i = 0; i < taken_count; i++) dc_yolo_finish(yolo, cell_at(job, item, taken[i]), &job->totals[item]);
}

static void anchor_losses(const void *data, size_t first, size_t end) {
    const loss_job *job = data;
    const dc_yolo *yolo = job->yolo;
    size_t cells = (size_t)dc_yolo_entry(yolo, 1);
    for (size_t item = first; item < end; item++) {
        const dc_truth *truths = job->truths + item / (size_t)yolo->anchors * (size_t)yolo->max_truths;
        int count = dc_truth_count(yolo, truths);
        dc_yolo_cell cell = cell_at(job, item, 0);
        float *objectness = cell.delta + dc_yolo_entry(yolo, DC_OBJECTNESS); /* holds the overlaps at first */
        dc_heads()->overlaps(yolo, cell.anchor, cell.output, truths, count, objectness);
        for (size_t i = 0; i < cells; i++, cell.output++, cell.delta++) {
            dc_yolo_background(yolo, cell, objectness[i]);
            if (job->targets.tracks)
                job->targets.tracks[item * cells + i] = job->targets.classes[item * cells + i] = -1;
        }
        assign_truths(job, item, truths, count);
        job->totals[item].other_squares += dc_spans()->dot(objectness, objectness, cells);
    }
}

dc_status dc_yolo_loss(const dc_yolo *yolo, const float *output, const dc_truth *truths, dc_yolo_targets targets,
                       dc_yolo_totals *totals) {
    size_t items = (size_t)yolo->images * (size_t)yolo->anchors, cells = (size_t)dc_yolo_entry(yolo, 1);
    loss_job job = {.yolo = yolo, .output = output, .truths = truths, .targets = targets};
    job.totals = calloc(items, sizeof *job.totals);
    if (!job.totals) return DC_NO_MEMORY;
    dc_zero(targets.delta, items * (size_t)(DC_FIRST_CLASS + yolo->classes) * cells);
    dc_split(items, 32 * cells, anchor_losses, &job);
    *totals = (dc_yolo_totals){0};
    for (size_t i = 0; i < items; i++) dc_yolo_add_totals(totals, job.totals[i]);
    free(job.totals);
    return DC_OK;
}

bool dc_yolo_mask_is_plain(const dc_yolo *yolo) {
    if (!yolo->mask || !yolo->priors) return false;
    for (int i = 0; i < yolo->anchors; i++) {
        if (yolo->mask[i] < 0 || yolo->mask[i] >= yolo->prior_count) return false;
        for (int j = 0; j < i; j++)
            if (yolo->mask[j] == yolo->mask[i]) return false;
    }
    return true;
}

float dc_yolo_cost(const dc_yolo *yolo, dc_yolo_totals totals, bool show_details) {
    if (!show_details || yolo->iou_loss == DC_BOX_MSE) return totals.box_squares + totals.other_squares;
    float overlap = yolo->iou_loss == DC_BOX_GIOU ? totals.giou : totals.iou;
    float mean_misfit = totals.assigned ? 1 - overlap / (float)totals.assigned : 0;
    return yolo->iou_normalizer * mean_misfit + yolo->obj_normalizer * totals.other_squares;
}
