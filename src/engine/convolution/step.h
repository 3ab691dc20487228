/* What the files of this folder share: a step's state, and how its memory is laid out. */
#ifndef DC_ENGINE_CONVOLUTION_STEP_H
#define DC_ENGINE_CONVOLUTION_STEP_H

#include "base/parallel.h"
#include "conv/nhwc/nhwc.h"
#include "engine/convolution/convolution.h"

#include <string.h>

typedef struct convolution {
    dc_nhwc_plan plan;
    bool keeps_z; /* in memory of its own */
    bool streams;
    ptrdiff_t sweep_parts; /* tasks in a sweep over the pixels */
    int sweep_workers;
    uint64_t packed_version, packed_checksum;
} convolution;

/* One value for each filter. They start the step's lasting memory. After them come the packed weights, or in training
 * two sums in double. */
typedef struct constants {
    float *scale, *shift, *mean, *inverse_deviation;
} constants;
enum { CONSTANTS = 4 };

/* Takes floats off the front of a buffer. */
static inline float *take(float **buffer, ptrdiff_t floats) {
    float *taken = *buffer;
    *buffer += dc_lined(floats);
    return taken;
}

static inline constants take_constants(const dc_op *op, float **buffer) {
    constants c;
    c.scale = take(buffer, op->y.channels);
    c.shift = take(buffer, op->y.channels);
    c.mean = take(buffer, op->y.channels);
    c.inverse_deviation = take(buffer, op->y.channels);
    return c;
}

static inline ptrdiff_t sums_floats(const dc_op *op, ptrdiff_t parts) {
    return parts * 2 * dc_lined(op->y.channels) * (ptrdiff_t)(sizeof(double) / sizeof(float));
}

static inline double *take_sums(const dc_op *op, float **buffer, ptrdiff_t parts) {
    return memset(take(buffer, sums_floats(op, parts)), 0, (size_t)sums_floats(op, parts) * sizeof(float));
}

static inline constants lasting_constants(const dc_op *op) {
    float *lasting = op->lasting;
    return take_constants(op, &lasting);
}

static inline float *after_constants(const dc_op *op) { return op->lasting + CONSTANTS * dc_lined(op->y.channels); }

/* Leaves the totals in the first part. */
static inline void add_parts(const dc_op *op, double *sums, ptrdiff_t parts) {
    ptrdiff_t length = 2 * dc_lined(op->y.channels);
    for (ptrdiff_t part = 1; part < parts; part++)
        for (ptrdiff_t i = 0; i < length; i++) sums[i] += sums[part * length + i];
}

static inline ptrdiff_t own_map_floats(const dc_op *op) {
    return dc_lined(dc_map_pixels(&op->y) * dc_pitch_for(op->y.channels)) + DC_LINE_FLOATS;
}

/* A map of y's shape. */
static inline dc_map own_map(const dc_op *op, float *data) {
    dc_map map = op->y;
    map.pitch = dc_pitch_for(map.channels);
    map.data = data;
    return map;
}

static inline dc_finish finish_of(const dc_op *op, constants c) {
    dc_finish finish = {.scale = c.scale, .shift = c.shift, .activation = op->layer->activation};
    if (!op->folded_shortcut) return finish;
    finish.addend = op->inputs[1].x;
    finish.adds_first = finish.activation == DC_LINEAR;
    if (finish.adds_first) finish.activation = op->folded_shortcut->activation;
    return finish;
}

static inline dc_patch sweep_patch(const dc_op *op, ptrdiff_t part) {
    const convolution *state = op->state;
    dc_range pixels = dc_part((dc_range){0, dc_map_pixels(&op->y)}, 1, state->sweep_parts, part);
    return (dc_patch){.first_pixel = pixels.first, .width = pixels.count, .rows = 1, .channels = {0, op->y.channels}};
}

static inline void sweep(const dc_op *op, dc_work *work, const void *context) {
    const convolution *state = op->state;
    dc_parallel(state->sweep_workers, state->sweep_parts, work, context);
}

static inline bool makes_weight_gradient(const dc_op *op) {
    return !op->layer->frozen.parameters && op->layer->parameters.weights.updates;
}

static inline bool measures(const dc_op *op) {
    return op->graph->training && op->layer->batch_norm.present && !op->layer->frozen.statistics;
}

static inline dc_nhwc_call call_of(const dc_op *op, dc_pass pass, dc_map y) {
    const dc_op_input *input = &op->inputs[0];
    const dc_parameter *weights = &op->layer->parameters.weights;
    return (dc_nhwc_call){.plan = &((const convolution *)op->state)->plan,
                          .pass = pass,
                          .x = pass == DC_BACKWARD_INPUT ? input->dx : input->x,
                          .y = y,
                          .weights = pass == DC_BACKWARD_WEIGHTS ? weights->updates : weights->values,
                          .mode = pass == DC_BACKWARD_INPUT ? input->mode : DC_OVERWRITE,
                          .own_scratch = op->own_scratch,
                          .own_pitch = op->own_pitch};
}

dc_status dc_convolution_forward(const dc_op *op);
dc_status dc_convolution_backward(const dc_op *op);

#endif
