/* With batch statistics, the forward pass writes z and sums its moments on the way, and a second sweep makes y. Without
 * them, y is finished as it is written. */
#include "engine/convolution.h"

#include "base/parallel.h"
#include "conv/nhwc/nhwc.h"
#include "engine/ops/kinds.h"
#include "layers/elementwise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct convolution {
    dc_nhwc_plan plan;
    bool measures; /* the batch's statistics */
    bool keeps_z;
    ptrdiff_t sweep_parts; /* tasks in a sweep over the pixels */
    int sweep_workers;
    uint64_t packed_version, packed_checksum;
} convolution;

/* One value for each filter. They start the step's kept memory, or its scratch where it keeps none. */
typedef struct constants {
    float *scale, *shift, *mean, *inverse_deviation;
} constants;
enum { CONSTANTS = 4 };

/* Takes floats off the front of a buffer. */
static float *take(float **buffer, ptrdiff_t floats) {
    float *taken = *buffer;
    *buffer += dc_lined(floats);
    return taken;
}

static constants take_constants(const dc_op *op, float **buffer) {
    constants c;
    c.scale = take(buffer, op->y.channels);
    c.shift = take(buffer, op->y.channels);
    c.mean = take(buffer, op->y.channels);
    c.inverse_deviation = take(buffer, op->y.channels);
    return c;
}

static ptrdiff_t sums_floats(const dc_op *op, ptrdiff_t parts) {
    return parts * 2 * dc_lined(op->y.channels) * (ptrdiff_t)(sizeof(double) / sizeof(float));
}

static double *take_sums(const dc_op *op, float **buffer, ptrdiff_t parts) {
    return memset(take(buffer, sums_floats(op, parts)), 0, (size_t)sums_floats(op, parts) * sizeof(float));
}

/* Leaves the totals in the first part. */
static void add_parts(const dc_op *op, double *sums, ptrdiff_t parts) {
    ptrdiff_t length = 2 * dc_lined(op->y.channels);
    for (ptrdiff_t part = 1; part < parts; part++)
        for (ptrdiff_t i = 0; i < length; i++) sums[i] += sums[part * length + i];
}

static ptrdiff_t own_map_floats(const dc_op *op) {
    return dc_lined(dc_map_pixels(&op->y) * dc_pitch_for(op->y.channels)) + DC_LINE_FLOATS;
}

/* A map of y's shape. */
static dc_map own_map(const dc_op *op, float *data) {
    dc_map map = op->y;
    map.pitch = dc_pitch_for(map.channels);
    map.data = data;
    return map;
}

static dc_finish finish_of(const dc_op *op, constants c) {
    dc_finish finish = {.scale = c.scale, .shift = c.shift, .activation = op->layer->activation};
    if (!op->folded_shortcut) return finish;
    finish.addend = op->inputs[1].x;
    finish.adds_first = finish.activation == DC_LINEAR;
    if (finish.adds_first) finish.activation = op->folded_shortcut->activation;
    return finish;
}

static dc_patch sweep_patch(const dc_op *op, ptrdiff_t part) {
    const convolution *state = op->state;
    dc_range pixels = dc_part((dc_range){0, dc_map_pixels(&op->y)}, 1, state->sweep_parts, part);
    return (dc_patch){.first_pixel = pixels.first, .width = pixels.count, .rows = 1, .channels = {0, op->y.channels}};
}

static void sweep(const dc_op *op, dc_work *work, const void *context) {
    const convolution *state = op->state;
    dc_parallel(state->sweep_workers, state->sweep_parts, work, context);
}

/* ---- Planning. ---- */

static dc_status geometry_of(const dc_op *op, dc_geometry *out) {
    dc_conv_shape shape = dc_convolution_shape(op);
    return dc_geometry_of(&shape, out);
}

/* The planar operation has the words for a layer that makes no sense. */
static bool takes_channels_last(const dc_op *op) {
    const dc_description *layer = op->layer;
    dc_geometry g;
    return geometry_of(op, &g) == DC_OK && g.y.cells == op->y.height && g.x.cells == op->y.width &&
           g.groups * dc_max(g.channels, g.filters) <= DC_NHWC_MOST_CHANNELS &&
           (!layer->batch_norm.present || layer->parameters.scales.values) &&
           (!layer->frozen.statistics || layer->frozen.gradient || !op->graph->backward);
}

bool dc_convolution_reads_planar(const dc_description *layer, dc_shape input) {
    return input.c < DC_CHANNEL_STEP && layer->window.groups <= 1;
}

static bool makes_weight_gradient(const dc_op *op) {
    return !op->layer->frozen.parameters && op->layer->parameters.weights.updates;
}

/* Returns the shared scratch that it takes. */
static ptrdiff_t plan_pass(convolution *state, dc_pass pass, bool packs_in_scratch, dc_op_needs *needs) {
    dc_nhwc_plan_pass(&state->plan, pass);
    const dc_nhwc_schedule *s = &state->plan.schedules[pass];
    needs->own_scratch = dc_max(needs->own_scratch, s->own_scratch);
    return dc_lined(s->scratch) + (packs_in_scratch ? dc_lined(s->packed) : 0);
}

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    enum { SWEPT_BY_ONE_WORKER = 8192, PARTS_EACH = 4 };
    convolution *state = op->state = calloc(1, sizeof *state);
    if (!state) return DC_NO_MEMORY;
    const dc_graph *graph = op->graph;
    geometry_of(op, &state->plan.geometry);
    state->plan.planar_input = dc_is_planar(&op->inputs[0].x);
    state->plan.threads = dc_default_threads();
    state->plan.algorithm = graph->algorithm;
    state->plan.packing = graph->weights_may_change ? DC_PACKED_AND_CHECKED : DC_PACKED_ONCE;
    if (graph->training) state->plan.packing = DC_PACKED_EACH_PASS;
    state->measures = graph->training && op->layer->batch_norm.present && !op->layer->frozen.statistics;
    bool is_linear = finish_of(op, (constants){0}).activation == DC_LINEAR;
    state->keeps_z = op->has_backward && (state->measures || !is_linear);
    state->sweep_workers = (int)dc_min(dc_ceil_div(dc_map_values(&op->y), SWEPT_BY_ONE_WORKER), state->plan.threads);
    state->sweep_parts =
        dc_min(dc_map_pixels(&op->y), state->sweep_workers == 1 ? 1 : PARTS_EACH * state->sweep_workers);

    ptrdiff_t constants_floats = CONSTANTS * dc_lined(op->y.channels);
    const dc_nhwc_schedule *forward = &state->plan.schedules[DC_FORWARD];
    needs->forward_scratch = plan_pass(state, DC_FORWARD, graph->training, needs) + constants_floats;
    if (state->measures) needs->forward_scratch += sums_floats(op, forward->cell_parts);
    if (!graph->training) needs->lasting = constants_floats + forward->packed;
    if (!op->has_backward) return DC_OK;

    needs->kept = constants_floats + (state->keeps_z ? own_map_floats(op) : 0);
    needs->rereads_inputs = true;
    ptrdiff_t products = makes_weight_gradient(op) ? plan_pass(state, DC_BACKWARD_WEIGHTS, true, needs) : 0;
    if (op->inputs[0].has_dx) products = dc_max(products, plan_pass(state, DC_BACKWARD_INPUT, true, needs));
    needs->backward_scratch = products + sums_floats(op, state->sweep_parts) + 2 * dc_lined(op->y.channels);
    if (op->folded_shortcut) needs->backward_map = own_map_floats(op);
    return DC_OK;
}

const char *dc_convolution_method(const dc_op *op, dc_pass pass) {
    const dc_nhwc_schedule *schedule = &((const convolution *)op->state)->plan.schedules[pass];
    return schedule->workers ? dc_nhwc_method_name(schedule) : "";
}

/* ---- Forward. ---- */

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
static constants keep_unless_changed(const dc_op *op, constants fresh, constants lasting) {
    size_t bytes = (size_t)op->y.channels * sizeof(float);
    if (memcmp(lasting.scale, fresh.scale, bytes) != 0) memcpy(lasting.scale, fresh.scale, bytes);
    if (memcmp(lasting.shift, fresh.shift, bytes) != 0) memcpy(lasting.shift, fresh.shift, bytes);
    return lasting;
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

static dc_status forward(const dc_op *op) {
    const convolution *state = op->state;
    const dc_nhwc_schedule *schedule = &state->plan.schedules[DC_FORWARD];
    float *scratch = op->scratch, *kept = op->kept;
    constants c = take_constants(op, kept ? &kept : &scratch);
    if (kept) memset(c.scale, 0, (size_t)(kept - c.scale) * sizeof(float));
    if (!state->measures) fix_constants(op, c);
    float *lasting = op->lasting;
    if (lasting) c = keep_unless_changed(op, c, take_constants(op, &lasting));
    dc_nhwc_call call = {.plan = &state->plan,
                         .pass = DC_FORWARD,
                         .x = op->inputs[0].x,
                         .y = state->keeps_z ? own_map(op, kept) : op->y,
                         .weights = op->layer->parameters.weights.values,
                         .packed = op->graph->training ? take(&scratch, schedule->packed) : lasting};
    bool sweeps = state->measures || state->keeps_z;
    if (!sweeps) call.finish = finish_of(op, c);
    if (state->measures) call.finish.sums = take_sums(op, &scratch, schedule->cell_parts);
    call.scratch = scratch;
    call.own_scratch = op->own_scratch;
    call.own_pitch = op->own_pitch;
    pack_if_stale(op, &call);
    dc_nhwc()->run(&call);
    if (state->measures) {
        add_parts(op, call.finish.sums, schedule->cell_parts);
        measure_constants(op, call.finish.sums, c);
    }
    if (sweeps) sweep(op, activate_part, &(activation_job){op, finish_of(op, c), call.y});
    return DC_OK;
}

/* ---- Backward. With g the gradient before the activation and n = (z - mean) / deviation:
 *   dbias = sum(g)    dscale = sum(g n)    dz = scale / deviation * (g - mean(g) - n mean(g n)) ---- */

typedef struct gradient_job {
    const dc_op *op;
    dc_unfinish step;
    double *sums;
} gradient_job;

static void deactivate_part(const void *context, ptrdiff_t part) {
    const gradient_job *job = context;
    dc_nhwc()->deactivate(&job->step, sweep_patch(job->op, part), job->sums + part * 2 * dc_lined(job->op->y.channels));
}

static void denormalise_part(const void *context, ptrdiff_t part) {
    const gradient_job *job = context;
    dc_nhwc()->denormalise(&job->step, sweep_patch(job->op, part));
}

static void add_small_gradients(const dc_op *op, const double *sums, constants c) {
    const dc_parameters *p = &op->layer->parameters;
    const double *products = sums + dc_lined(op->y.channels);
    if (op->layer->frozen.parameters) return;
    for (ptrdiff_t k = 0; p->biases.updates && k < op->y.channels; k++) p->biases.updates[k] += (float)sums[k];
    for (ptrdiff_t k = 0; op->layer->batch_norm.present && p->scales.updates && k < op->y.channels; k++)
        p->scales.updates[k] += (float)(products[k] * c.inverse_deviation[k]);
}

static void denormalise(gradient_job *job, constants c, float **scratch) {
    const dc_op *op = job->op;
    const double count = (double)dc_map_pixels(&op->y), *products = job->sums + dc_lined(op->y.channels);
    float *offset = take(scratch, op->y.channels), *slope = take(scratch, op->y.channels);
    for (ptrdiff_t k = 0; k < op->y.channels; k++) {
        offset[k] = (float)(job->sums[k] / count);
        slope[k] = (float)(products[k] * c.inverse_deviation[k] * c.inverse_deviation[k] / count);
    }
    job->step.offset = offset;
    job->step.slope = slope;
    sweep(op, denormalise_part, job);
}

/* dy now holds the gradient at the shortcut's sum. */
static void pass_to_shortcut(const dc_op *op) {
    const dc_op_input *source = &op->inputs[1];
    if (!source->dx.data || source->dx.data == op->dy.data) return;
    dc_slice slice = {.rows = (size_t)dc_map_pixels(&op->dy),
                      .length = (size_t)op->dy.channels,
                      .from_pitch = (size_t)op->dy.pitch,
                      .to_pitch = (size_t)source->dx.pitch};
    dc_copy_slice(slice, op->dy.data, source->dx.data, source->mode);
}

static void run_products(const dc_op *op, dc_map dz, float *scratch) {
    const convolution *state = op->state;
    const dc_op_input *input = &op->inputs[0];
    const dc_parameter *weights = &op->layer->parameters.weights;
    dc_nhwc_call call = {
        .plan = &state->plan, .y = dz, .scratch = scratch, .own_scratch = op->own_scratch, .own_pitch = op->own_pitch};
    if (makes_weight_gradient(op)) {
        call.pass = DC_BACKWARD_WEIGHTS;
        call.x = input->x;
        call.weights = weights->updates;
        dc_nhwc()->run(&call);
    }
    if (!input->dx.data) return;
    call.pass = DC_BACKWARD_INPUT;
    call.x = input->dx;
    call.mode = input->mode;
    call.weights = weights->values;
    call.packed = take(&call.scratch, state->plan.schedules[DC_BACKWARD_INPUT].packed);
    dc_nhwc()->run(&call);
}

static dc_status backward(const dc_op *op) {
    const convolution *state = op->state;
    float *scratch = op->scratch, *kept = op->kept;
    constants c = take_constants(op, &kept);
    gradient_job job = {.op = op, .sums = take_sums(op, &scratch, state->sweep_parts)};
    dc_unfinish *step = &job.step;
    *step = (dc_unfinish){.finish = finish_of(op, c), .mean = c.mean, .dy = op->dy};
    step->z = state->keeps_z ? own_map(op, kept) : op->dy; /* without z, the sum that reads it goes unused */
    /* A folded shortcut's source gets dy, so dz needs other memory. */
    step->dz = op->folded_shortcut ? own_map(op, op->backward_map) : op->dy;
    step->g = step->finish.adds_first ? op->dy : step->dz;

    sweep(op, deactivate_part, &job);
    add_parts(op, job.sums, state->sweep_parts);
    add_small_gradients(op, job.sums, c);
    if (state->measures) {
        denormalise(&job, c, &scratch);
    } else if (step->g.data != step->dz.data) { /* a copy, as batch norm with no offset or slope */
        memset(job.sums, 0, (size_t)sums_floats(op, 1) * sizeof(float));
        denormalise(&job, c, &scratch);
    }
    if (op->folded_shortcut) pass_to_shortcut(op);
    run_products(op, step->dz, scratch);
    return DC_OK;
}

const dc_op_kind dc_convolution_op = {.name = "convolution",
                                      .takes_channels_last = takes_channels_last,
                                      .plan = plan,
                                      .forward = forward,
                                      .backward = backward};
