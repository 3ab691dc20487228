/* With batch statistics, the forward pass writes z and sums its moments on the way, and a second sweep makes y. Without
 * them, y is finished as it is written.
 *
 * A thin layer takes over two sweeps from the layer before it, which then stores only z: it activates z as it reads it,
 * and takes the first step of that layer's backward pass as it writes dx. Outside training, a depthwise layer may
 * take over all of a 1x1 layer's arithmetic. */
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
    bool keeps_z; /* in memory of its own */
    bool streams;
    ptrdiff_t sweep_parts; /* tasks in a sweep over the pixels */
    int sweep_workers;
    uint64_t packed_version, packed_checksum;
} convolution;

/* One value for each filter. In training they start the step's lasting memory, followed by two sums in double. */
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

static constants lasting_constants(const dc_op *op) {
    float *lasting = op->lasting;
    return take_constants(op, &lasting);
}

static float *after_constants(const dc_op *op) { return op->lasting + CONSTANTS * dc_lined(op->y.channels); }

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

static bool measures(const dc_op *op) {
    return op->graph->training && op->layer->batch_norm.present && !op->layer->frozen.statistics;
}

static dc_nhwc_plan unscheduled_plan(const dc_op *op) {
    const dc_graph *graph = op->graph;
    dc_nhwc_plan plan = {.planar_input = dc_is_planar(&op->inputs[0].x),
                         .activates_input = op->before && op->before->leaves == DC_LEAVES_ACTIVATION,
                         .makes_input = op->before && op->before->leaves == DC_LEAVES_EVERYTHING,
                         .packing = graph->weights_may_change ? DC_PACKED_AND_CHECKED : DC_PACKED_ONCE,
                         .algorithm = graph->algorithm,
                         .threads = dc_default_threads()};
    if (graph->training) plan.packing = DC_PACKED_EACH_PASS;
    geometry_of(op, &plan.geometry);
    return plan;
}

/* A folded shortcut's source may be the input, whose gradient a wider window would write while it still reads it. */
static bool can_stream(const dc_op *op) {
    dc_nhwc_plan plan = unscheduled_plan(op);
    return makes_weight_gradient(op) && !(op->folded_shortcut && op->layer->window.size > 1) &&
           dc_nhwc_can_stream(&plan);
}

dc_left_work dc_convolution_takes_over(const dc_op *producer, const dc_op *reader) {
    if (producer->folded_shortcut) return DC_LEAVES_NOTHING;
    if (reader->graph->training)
        return measures(producer) && can_stream(reader) ? DC_LEAVES_ACTIVATION : DC_LEAVES_NOTHING;
    dc_nhwc_plan plan = unscheduled_plan(reader), before = unscheduled_plan(producer);
    return dc_nhwc_can_make_input(&plan, &before) ? DC_LEAVES_EVERYTHING : DC_LEAVES_NOTHING;
}

/* Returns the shared scratch that the products take. */
static ptrdiff_t plan_backward(const dc_op *op, dc_op_needs *needs) {
    convolution *state = op->state;
    state->streams = can_stream(op);
    if (state->streams) {
        dc_nhwc_plan_stream(&state->plan, op->inputs[0].has_dx);
    } else {
        if (makes_weight_gradient(op)) dc_nhwc_plan_pass(&state->plan, DC_BACKWARD_WEIGHTS);
        if (op->inputs[0].has_dx) dc_nhwc_plan_pass(&state->plan, DC_BACKWARD_INPUT);
    }
    const dc_nhwc_schedule *dw = &state->plan.schedules[DC_BACKWARD_WEIGHTS],
                           *dx = &state->plan.schedules[DC_BACKWARD_INPUT];
    needs->own_scratch = dc_max(needs->own_scratch, dc_max(dw->own_scratch, dx->own_scratch));
    return dc_lined(dx->packed) + dc_max(dw->scratch, dx->scratch) +
           (op->before ? sums_floats(op->before, dw->cell_parts) : 0);
}

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    enum { SWEPT_BY_ONE_WORKER = 8192, PARTS_EACH = 4 };
    convolution *state = op->state = calloc(1, sizeof *state);
    if (!state) return DC_NO_MEMORY;
    bool training = op->graph->training, is_linear = finish_of(op, (constants){0}).activation == DC_LINEAR;
    state->plan = unscheduled_plan(op);
    state->keeps_z = op->has_backward && op->leaves != DC_LEAVES_ACTIVATION && (measures(op) || !is_linear);
    state->sweep_workers = (int)dc_min(dc_ceil_div(dc_map_values(&op->y), SWEPT_BY_ONE_WORKER), state->plan.threads);
    state->sweep_parts =
        dc_min(dc_map_pixels(&op->y), state->sweep_workers == 1 ? 1 : PARTS_EACH * state->sweep_workers);

    if (op->leaves == DC_LEAVES_EVERYTHING)
        dc_nhwc_plan_by_rows(&state->plan);
    else
        dc_nhwc_plan_pass(&state->plan, DC_FORWARD);
    const dc_nhwc_schedule *forward = &state->plan.schedules[DC_FORWARD];
    ptrdiff_t constants_floats = CONSTANTS * dc_lined(op->y.channels);
    needs->own_scratch = forward->own_scratch;
    needs->lasting = constants_floats + (training ? sums_floats(op, 1) : forward->packed);
    needs->forward_scratch = constants_floats + forward->scratch;
    if (training) needs->forward_scratch += dc_lined(forward->packed) + sums_floats(op, forward->cell_parts);
    if (!op->has_backward) return DC_OK;

    needs->kept = state->keeps_z ? own_map_floats(op) : 0;
    needs->rereads_inputs = true;
    needs->rereads_output = op->leaves == DC_LEAVES_ACTIVATION;
    needs->backward_scratch =
        plan_backward(op, needs) + sums_floats(op, state->sweep_parts) + 2 * dc_lined(op->y.channels);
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

static dc_nhwc_call call_of(const dc_op *op, dc_pass pass, dc_map y) {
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

static dc_status forward(const dc_op *op) {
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

/* Without batch norm the second step is a copy, with no offset or slope. */
static void prepare_second_step(gradient_job *job, constants c, float **scratch) {
    const dc_op *op = job->op;
    const double share = measures(op) ? 1.0 / (double)dc_map_pixels(&op->y) : 0;
    const double *products = job->sums + dc_lined(op->y.channels);
    float *offset = take(scratch, op->y.channels), *slope = take(scratch, op->y.channels);
    for (ptrdiff_t k = 0; k < op->y.channels; k++) {
        offset[k] = (float)(job->sums[k] * share);
        slope[k] = (float)(products[k] * c.inverse_deviation[k] * c.inverse_deviation[k] * share);
    }
    job->step.offset = offset;
    job->step.slope = slope;
}

static dc_unfinish unfinish_of(const dc_op *op) {
    const convolution *state = op->state;
    constants c = lasting_constants(op);
    dc_unfinish step = {.finish = finish_of(op, c), .mean = c.mean, .z = op->y, .dy = op->dy};
    if (op->leaves != DC_LEAVES_ACTIVATION)
        step.z = state->keeps_z ? own_map(op, op->kept) : op->dy; /* else z is of no account */
    /* A folded shortcut's source gets dy, so dz needs other memory. */
    step.dz = op->folded_shortcut ? own_map(op, op->backward_map) : op->dy;
    step.g = step.finish.adds_first ? op->dy : step.dz;
    return step;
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

/* `second_step` is null where dz is made already. */
static void stream_products(const dc_op *op, dc_nhwc_stream *stream, const dc_unfinish *second_step, float *scratch) {
    const dc_op *before = op->before;
    ptrdiff_t parts = stream->dw.plan->schedules[DC_BACKWARD_WEIGHTS].cell_parts;
    dc_unfinish first_step;
    stream->output = second_step;
    if (before) {
        first_step = unfinish_of(before);
        first_step.dy = first_step.g = op->inputs[0].dx;
        stream->dw.input_finish = &first_step.finish;
        stream->input = &first_step;
        stream->input_sums = take_sums(before, &scratch, parts);
    }
    dc_nhwc()->stream(stream);
    if (!before) return;
    add_parts(before, stream->input_sums, parts);
    memcpy(after_constants(before), stream->input_sums, (size_t)sums_floats(before, 1) * sizeof(float));
}

static dc_status backward(const dc_op *op) {
    const convolution *state = op->state;
    float *scratch = op->scratch;
    constants c = lasting_constants(op);
    gradient_job job = {.op = op, .step = unfinish_of(op), .sums = (double *)after_constants(op)};
    if (op->leaves != DC_LEAVES_ACTIVATION) {
        job.sums = take_sums(op, &scratch, state->sweep_parts);
        sweep(op, deactivate_part, &job);
        add_parts(op, job.sums, state->sweep_parts);
    }
    add_small_gradients(op, job.sums, c);
    bool has_second_step = measures(op) || job.step.g.data != job.step.dz.data;
    if (has_second_step) prepare_second_step(&job, c, &scratch);
    if (has_second_step && !state->streams) sweep(op, denormalise_part, &job);
    if (op->folded_shortcut) pass_to_shortcut(op);

    dc_nhwc_stream calls = {.dw = call_of(op, DC_BACKWARD_WEIGHTS, job.step.dz),
                            .dx = call_of(op, DC_BACKWARD_INPUT, job.step.dz)};
    calls.dx.packed = take(&scratch, state->plan.schedules[DC_BACKWARD_INPUT].packed);
    calls.dw.scratch = calls.dx.scratch = scratch;
    if (state->streams) {
        stream_products(op, &calls, has_second_step ? &job.step : NULL, scratch);
        return DC_OK;
    }
    if (makes_weight_gradient(op)) dc_nhwc()->run(&calls.dw);
    if (calls.dx.x.data) dc_nhwc()->run(&calls.dx);
    return DC_OK;
}

const dc_op_kind dc_convolution_op = {.name = "convolution",
                                      .takes_channels_last = takes_channels_last,
                                      .plan = plan,
                                      .forward = forward,
                                      .backward = backward};
