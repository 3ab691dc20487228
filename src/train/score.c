#include "train/score.h"

#include "base/integers.h"
#include "data/files/labels.h"
#include "data/images/task.h"

#include <math.h>
#include <stdlib.h>

/* A detection, judged. */
typedef struct verdict {
    float confidence;
    int class_index;
    bool right;
} verdict;

typedef struct tally {
    const dc_score_options *options;
    dc_score *score;
    FILE *verdicts; /* a stream in memory, as an array that grows */
    int *top_classes;
    long in_top;
} tally;

/* The true box of its class that a detection overlaps most, if that is enough; else -1. */
static int best_match(const dc_detection *box, const dc_labels *truths, float least) {
    int best = -1;
    for (int i = 0; i < truths->count; i++) {
        const dc_label *label = &truths->items[i];
        if (label->class_index != box->class_index) continue;
        dc_detection truth = {.x = label->x, .y = label->y, .width = label->width, .height = label->height};
        float overlap = dc_detection_overlap(box, &truth);
        if (overlap <= least) continue;
        least = overlap;
        best = i;
    }
    return best;
}

/* Of the detections that match one true box, only the surest is right. */
static dc_status judge_boxes(void *context, const dc_prediction *prediction) {
    tally *sum = context;
    dc_class_score *classes = sum->score->classes;
    char *path = dc_label_path(prediction->file->path);
    dc_labels truths = {0};
    dc_status status =
        path ? dc_labels_read(path, sum->score->class_count, sum->options->findings, &truths) : DC_NO_MEMORY;
    free(path);
    bool *found = status == DC_NO_MEMORY ? NULL : calloc((size_t)truths.count + 1, sizeof *found);
    status = found ? DC_OK : DC_NO_MEMORY;
    for (int i = 0; i < truths.count; i++) classes[truths.items[i].class_index].truths++;
    for (size_t i = 0; status == DC_OK && i < prediction->boxes->count; i++) {
        const dc_detection *box = &prediction->boxes->items[i];
        if (box->class_index >= sum->score->class_count) continue; /* from a head with more classes than the last */
        int match = best_match(box, &truths, sum->options->overlap);
        verdict judged = {
            .confidence = box->confidence, .class_index = box->class_index, .right = match >= 0 && !found[match]};
        if (match >= 0) found[match] = true;
        if (box->confidence > sum->options->confidence) {
            classes[box->class_index].right += judged.right;
            classes[box->class_index].wrong += !judged.right;
        }
        if (fwrite(&judged, sizeof judged, 1, sum->verdicts) != 1) status = DC_NO_MEMORY;
    }
    free(found);
    free(truths.items);
    return status;
}

static int by_class_then_confidence(const void *first, const void *second) {
    const verdict *a = first, *b = second;
    if (a->class_index != b->class_index) return a->class_index - b->class_index;
    return (a->confidence < b->confidence) - (a->confidence > b->confidence);
}

/* The mean, over recall, of the best precision at that recall or any higher. `ranked` has the surest first. */
static double average_precision(const verdict *ranked, size_t count, long truths, int points) {
    long right = 0;
    for (size_t i = 0; i < count; i++) right += ranked[i].right;
    double best = 0, sum = 0;
    for (size_t rank = count; rank > 0; rank--) {
        if (!ranked[rank - 1].right) continue;
        best = fmax(best, (double)right / (double)rank);
        if (points < 2) {
            sum += best / (double)truths;
        } else { /* the points that this detection is the first to reach */
            long reached = right * (points - 1) / truths;
            long reached_before = right == 1 ? -1 : (right - 1) * (points - 1) / truths;
            sum += best * (double)(reached - reached_before) / points;
        }
        right--;
    }
    return sum;
}

static void find_mean_average_precision(verdict *verdicts, size_t count, int points, dc_score *score) {
    qsort(verdicts, count, sizeof *verdicts, by_class_then_confidence);
    size_t end = 0;
    for (int c = 0; c < score->class_count; c++) {
        size_t first = end;
        while (end < count && verdicts[end].class_index == c) end++;
        dc_class_score *each = &score->classes[c];
        each->average_precision = average_precision(verdicts + first, end - first, each->truths, points);
        score->main += each->average_precision / score->class_count;
    }
}

static dc_status score_detector(dc_engine *engine, dc_predict_job *job, dc_diagnostics *diagnostics) {
    tally *sum = job->context;
    char *verdicts = NULL;
    size_t bytes = 0;
    sum->verdicts = open_memstream(&verdicts, &bytes);
    if (!sum->verdicts) return DC_NO_MEMORY;
    job->handle = judge_boxes;
    dc_status status = dc_predict_files(engine, job, diagnostics);
    if (fclose(sum->verdicts) != 0) status = DC_NO_MEMORY;
    if (status == DC_OK)
        find_mean_average_precision((verdict *)verdicts, bytes / sizeof(verdict), sum->options->recall_points,
                                    sum->score);
    free(verdicts);
    return status;
}

static dc_status judge_class(void *context, const dc_prediction *prediction) {
    tally *sum = context;
    int count = (int)dc_min(sum->score->class_count, prediction->score_count);
    int top = (int)dc_min(sum->options->top, count);
    int truth = dc_next_class_in_path(sum->options->labels, prediction->file->text, 0);
    dc_top_classes(prediction->scores, count, top, sum->top_classes);
    dc_class_score *classes = sum->score->classes;
    if (truth >= 0 && truth < count) classes[truth].truths++;
    classes[sum->top_classes[0]].right += sum->top_classes[0] == truth;
    classes[sum->top_classes[0]].wrong += sum->top_classes[0] != truth;
    for (int i = 0; i < top; i++) sum->in_top += sum->top_classes[i] == truth;
    return DC_OK;
}

static dc_status score_classifier(dc_engine *engine, dc_predict_job *job, dc_diagnostics *diagnostics) {
    tally *sum = job->context;
    dc_score *score = sum->score;
    sum->top_classes = calloc((size_t)score->class_count, sizeof *sum->top_classes);
    if (!sum->top_classes) return DC_NO_MEMORY;
    job->handle = judge_class;
    dc_status status = dc_predict_files(engine, job, diagnostics);
    free(sum->top_classes);
    long right = 0;
    for (int c = 0; c < score->class_count; c++) right += score->classes[c].right;
    score->main = (double)right / (double)dc_max(job->read, 1);
    score->top_k = (double)sum->in_top / (double)dc_max(job->read, 1);
    return status;
}

dc_status dc_score_files(dc_engine *engine, const dc_score_options *options, dc_diagnostics *diagnostics,
                         dc_score *out) {
    const float least_confidence = 0.005F; /* Darknet's, for the boxes that AP ranks */
    const dc_layer *head = dc_last_detection_head(dc_engine_network(engine));
    *out = (dc_score){.detector = head, .class_count = head ? dc_layer_int(head, "classes") : options->labels->count};
    if (out->class_count < 1 || options->top < 1) return DC_INVALID;
    out->classes = calloc((size_t)out->class_count, sizeof *out->classes);
    if (!out->classes) return DC_NO_MEMORY;
    tally sum = {.options = options, .score = out};
    dc_predict_job job = {.files = options->images,
                          .width = options->width,
                          .height = options->height,
                          .ignore_exif = options->ignore_exif,
                          .confidence = least_confidence,
                          .overlap = DC_DEFAULT_OVERLAP,
                          .context = &sum};
    dc_status status = head ? score_detector(engine, &job, diagnostics) : score_classifier(engine, &job, diagnostics);
    out->images = job.read;
    out->skipped = job.skipped;
    return status;
}
