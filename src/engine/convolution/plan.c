/* Which layers run channels-last, what they take over from their neighbours, and the memory that they need. */
#include "engine/convolution/step.h"
#include "engine/ops/kinds.h"

#include <stdlib.h>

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

const dc_op_kind dc_convolution_op = {.name = "convolution",
                                      .takes_channels_last = takes_channels_last,
                                      .plan = plan,
                                      .forward = dc_convolution_forward,
                                      .backward = dc_convolution_backward};
