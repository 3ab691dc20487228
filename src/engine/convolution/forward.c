/* With batch statistics, the forward pass writes z and sums its moments on the way, and a second sweep makes y. Without
 * them, y is finished as it is written. */
#include "engine/convolution/step.h"

#include <math.h>

static void fix_constants(const dc_op *op, constants c) {
    const dc_parameters *p = &op->layer->parameters;
    const dc_batch_norm norm = op->layer->batch_norm;
    const ptrdiff_t filters = op->y.channels;
    if (!norm.present) {
        for (ptrdiff_t k = 0; k < filters; k++) c.scale[k] = 1;
        memcpy(c.shift, p->biases.values, (size_t)filters * sizeof(float));
        return;
    }
    for (ptrdiff_t k = 0; k < filters; k++)
        c.scale[k] = p->scales.values[k] / (sqrtf(p->rolling_variance[k] + norm.epsilon) + norm.root_epsilon);
    for (ptrdiff_t k = 0; k < filters; k++) c.shift[k] = p->biases.values[k] - p->rolling_mean[k] * c.scale[k];
}

/* Rewriting them in each pass would take them out of the other cores' caches. */
static void refresh_constants(const dc_op *op, float **scratch) {
    constants fresh = take_constants(op, scratch), lasting = lasting_constants(op);
    fix_constants(op, fresh);
    size_t bytes = (size_t)op->y.channels * sizeof(float);
    if (memcmp(lasting.scale, fresh.scale, bytes) != 0) memcpy(lasting.scale, fresh.scale, bytes);
    if (memcmp(lasting.shift, fresh.shift, bytes) != 0) memcpy(lasting.shift, fresh.shift, bytes);
}

static void measure_constants(const dc_op *op, const double *sums, constants c) {
    const dc_parameters *p = &op->layer->parameters;
    const dc_batch_norm *norm = &op->layer->batch_norm;
    const double count = (double)dc_map_pixels(&op->y), *squares = sums + dc_lined(op->y.channels);
    for (ptrdiff_t k = 0; k < op->y.channels; k++) {
        double mean = sums[k] / count, spread = squares[k] - sums[k] * mean;
        if (spread < 0) spread = 0;
        c.mean[k] = (float)mean;
        c.inverse_deviation[k] = 1 / sqrtf((float)(spread / count) + norm->epsilon);
        c.scale[k] = p->scales.values[k] * c.inverse_deviation[k];
        c.shift[k] = p->biases.values[k] - c.mean[k] * c.scale[k];
        p->rolling_mean[k] += norm->rolling_rate * (c.mean[k] - p->rolling_mean[k]);
        if (count > 1) /* one value says nothing about the spread */
            p->rolling_variance[k] += norm->rolling_rate * ((float)(spread / (count - 1)) - p->rolling_variance[k]);
    }
}

typedef struct checksum_job {
    const float *values;
    ptrdiff_t count, parts;
    uint64_t *sums;
} checksum_job;

static void checksum_part(const void *context, ptrdiff_t part) {
    const checksum_job *job = context;
    dc_range mine = dc_part((dc_range){0, job->count}, DC_LINE_FLOATS, job->parts, part);
    job->sums[part] = dc_nhwc()->checksum(job->values + mine.first, mine.count);
}

static uint64_t checksum_of(const dc_nhwc_call *call) {
    enum { SUMMED_BY_ONE_WORKER = 8192 };
    uint64_t sums[DC_MOST_THREADS], total = 0;
    checksum_job job = {.values = call->weights, .count = dc_weight_floats(&call->plan->geometry), .sums = sums};
    job.parts = dc_min(dc_ceil_div(job.count, SUMMED_BY_ONE_WORKER), call->plan->threads);
    dc_each_worker((int)job.parts, checksum_part, &job);
    for (ptrdiff_t part = 0; part < job.parts; part++) total += sums[part] * (uint64_t)(2 * part + 1);
    return total;
}

static void pack_if_stale(const dc_op *op, const dc_nhwc_call *call) {
    convolution *state = op->state;
    if (!state->plan.schedules[DC_FORWARD].packs_ahead) return;
    uint64_t checksum = state->plan.packing == DC_PACKED_AND_CHECKED ? checksum_of(call) : 0;
    if (state->plan.packing != DC_PACKED_EACH_PASS && state->packed_version == op->weights_version &&
        state->packed_checksum == checksum)
        return;
    dc_nhwc()->pack(call);
    state->packed_version = op->weights_version;
    state->packed_checksum = checksum;
}

typedef struct activation_job {
    const dc_op *op;
    dc_finish finish;
    dc_map z;
} activation_job;

static void activate_part(const void *context, ptrdiff_t part) {
    const activation_job *job = context;
    dc_nhwc()->activate(&job->finish, &job->z, &job->op->y, sweep_patch(job->op, part));
}

dc_status dc_convolution_forward(const dc_op *op) {
    const convolution *state = op->state;
    const dc_nhwc_schedule *schedule = &state->plan.schedules[DC_FORWARD];
    float *scratch = op->scratch;
    if (!measures(op)) refresh_constants(op, &scratch);
    constants c = lasting_constants(op);
    dc_nhwc_call call = call_of(op, DC_FORWARD, state->keeps_z ? own_map(op, op->kept) : op->y);
    call.packed = op->graph->training ? take(&scratch, schedule->packed) : after_constants(op);
    dc_nhwc_call before;
    if (op->before) {
        before = call_of(op->before, DC_FORWARD, op->before->y);
        before.packed = after_constants(op->before);
        before.finish = finish_of(op->before, lasting_constants(op->before));
    }
    if (state->plan.activates_input) call.input_finish = &before.finish;
    if (state->plan.makes_input) call.input_maker = &before;
    bool finishes_later = measures(op) || state->keeps_z;
    if (!finishes_later) call.finish = finish_of(op, c);
    if (measures(op)) call.finish.sums = take_sums(op, &scratch, schedule->cell_parts);
    call.scratch = scratch;
    pack_if_stale(op, &call);
    if (op->leaves == DC_LEAVES_EVERYTHING) return DC_OK;
    dc_nhwc()->run(&call);
    if (measures(op)) {
        add_parts(op, call.finish.sums, schedule->cell_parts);
        measure_constants(op, call.finish.sums, c);
    }
    if (finishes_later && op->leaves != DC_LEAVES_ACTIVATION)
        sweep(op, activate_part, &(activation_job){op, finish_of(op, c), call.y});
    return DC_OK;
}
