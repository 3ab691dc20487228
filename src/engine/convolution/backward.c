/* The backward pass. With g the gradient before the activation and n = (z - mean) / deviation:
 *   dbias = sum(g)    dscale = sum(g n)    dz = scale / deviation * (g - mean(g) - n mean(g n)) */
#include "engine/convolution/step.h"
#include "layers/elementwise.h"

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

dc_status dc_convolution_backward(const dc_op *op) {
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
