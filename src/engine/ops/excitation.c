/* Assisted excitation: inside a true box, each channel gains a fading share of the mean over the channels. That is a
 * symmetric linear map, so the backward pass does the same to the gradient. */
#include "engine/ops/kinds.h"
#include "layers/split.h"

#include <math.h>

typedef struct excite_job {
    const dc_op *op;
    float *values;
    float share; /* of the sum over the channels */
} excite_job;

/* A box is x, y, width and height as fractions of the image; the first with x = 0 ends the list. */
static bool in_a_box(const dc_op *op, size_t image, ptrdiff_t row, ptrdiff_t column) {
    const float *truth = op->batch->truth + image * (size_t)op->batch->truth_floats;
    int step = op->layer->options.convolutional.floats_per_box;
    float x = (float)column;
    float y = (float)row;
    float width = (float)op->y.width;
    float height = (float)op->y.height;
    for (int at = 0; at + 4 <= op->batch->truth_floats && truth[at] != 0; at += step) {
        const float *box = truth + at;
        if (x >= floorf((box[0] - box[2] / 2) * width) && x <= ceilf((box[0] + box[2] / 2) * width) &&
            y >= floorf((box[1] - box[3] / 2) * height) && y < ceilf((box[1] + box[3] / 2) * height))
            return true;
    }
    return false;
}

static void excite_pixels(const void *data, size_t first, size_t end) {
    const excite_job *job = data;
    const dc_map *map = &job->op->y;
    size_t area = (size_t)dc_map_area(map);
    size_t per_image = dc_floats_per_image(map);
    for (size_t pixel = first; pixel < end; pixel++) {
        ptrdiff_t place = (ptrdiff_t)(pixel % area);
        if (!in_a_box(job->op, pixel / area, place / map->width, place % map->width)) continue;
        float *channels = job->values + pixel / area * per_image + place;
        float sum = 0;
        for (size_t at = 0; at < per_image; at += area) sum += channels[at];
        for (size_t at = 0; at < per_image; at += area) channels[at] += job->share * sum;
    }
}

static dc_status excite(const dc_op *op, float *values) {
    int span = op->layer->options.convolutional.assisted_excitation;
    bool has_boxes = op->batch->truth && op->layer->options.convolutional.floats_per_box > 0;
    if (!op->graph->training || !values || !has_boxes || span < 1 || op->batch->iteration > (uint64_t)span)
        return DC_OK;
    float strength = (float)(1 + cos(M_PI * (double)op->batch->iteration / span));
    excite_job job = {.op = op, .values = values, .share = strength / (float)op->y.channels};
    dc_split((size_t)dc_map_pixels(&op->y), 4 * (size_t)op->y.channels, excite_pixels, &job);
    return DC_OK;
}

static dc_status forward(const dc_op *op) { return excite(op, op->y.data); }
static dc_status backward(const dc_op *op) { return excite(op, op->dy.data); }

const dc_op_kind dc_excitation_op = {.name = "excitation", .forward = forward, .backward = backward, .in_place = true};
