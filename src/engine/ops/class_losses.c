/* [softmax] and [cost], whose truth has one value for each of their inputs. */
#include "layers/class_losses.h"

#include "engine/ops/kinds.h"
#include "layers/normalization.h"

/* Null unless the batch's truth has this layer's size. */
static const float *truth_of(const dc_op *op) {
    return (size_t)op->batch->truth_floats == dc_floats_per_image(&op->y) ? op->batch->truth : NULL;
}

/* Where the loss's own gradient goes; null for nowhere. */
static float *delta_of(const dc_op *op) { return op->graph->training ? op->dy.data : NULL; }

static void report(const dc_op *op, bool present, float cost) {
    if (op->report) *op->report = (dc_loss_report){.present = present, .cost = cost};
}

static size_t group_length(const dc_op *op) {
    return dc_floats_per_image(&op->y) / (size_t)op->layer->options.softmax.groups;
}

static void take_softmax(const dc_op *op, float *y) {
    size_t rows = dc_floats_in(&op->y) / group_length(op);
    dc_softmax_forward(dc_x(op)->data, 1 / op->layer->options.softmax.temperature, y, rows, group_length(op));
}

static const float *softmax_truth(const dc_op *op) { return op->layer->options.softmax.noloss ? NULL : truth_of(op); }

static dc_status softmax_plan(dc_op *op, dc_op_needs *needs) {
    int groups = op->layer->options.softmax.groups;
    if (op->layer->options.softmax.has_tree) return dc_refuse_op(needs, "a softmax tree is not implemented");
    if (op->layer->options.softmax.spatial)
        return dc_refuse_op(needs, "Darknet computes spatial=1 differently on a CPU and on a GPU");
    if (groups < 1 || dc_floats_per_image(&op->y) % (size_t)groups != 0)
        return dc_refuse_op(needs, "its groups do not divide its inputs");
    if (op->has_backward && !op->layer->options.softmax.ends_in_loss) {
        needs->rereads_inputs = true;
        needs->backward_scratch = dc_map_values(&op->y);
    }
    return DC_OK;
}

/* Darknet's [cost] after a [softmax] is a cross-entropy: its delta, like the layer's own, is already a gradient at the
 * logits. What any other layer sends back has still to go through the softmax, so then dy holds only that. */
static dc_status softmax_forward(const dc_op *op) {
    const float *truth = softmax_truth(op);
    size_t count = dc_floats_in(&op->y);
    float *delta = delta_of(op);
    take_softmax(op, op->y.data);
    if (delta && !(truth && op->layer->options.softmax.ends_in_loss)) {
        dc_zero(delta, count);
        delta = NULL;
    }
    report(op, truth, truth ? dc_cross_entropy(op->y.data, truth, delta, count) : 0);
    return DC_OK;
}

static dc_status softmax_backward(const dc_op *op) {
    float factor = 1 / op->layer->options.softmax.temperature;
    if (op->layer->options.softmax.ends_in_loss) return dc_pass_dy_back(op, factor);
    float *dx = dc_dx_to_add_to(op);
    if (!dx) return DC_OK;
    size_t count = dc_floats_in(&op->y);
    float *y = op->scratch; /* A dropout may have rewritten the output. */
    take_softmax(op, y);
    for (size_t at = 0; at < count; at += group_length(op))
        dc_softmax_backward(y + at, op->dy.data + at, factor, dx + at, group_length(op));
    if (!op->graph->training || !softmax_truth(op)) return DC_OK;
    dc_cross_entropy(y, softmax_truth(op), y, count);
    dc_copy_scaled(y, factor, dx, count, DC_ACCUMULATE);
    return DC_OK;
}

const dc_op_kind dc_softmax_op = {
    .name = "softmax", .plan = softmax_plan, .forward = softmax_forward, .backward = softmax_backward, .is_loss = true};

static dc_status cost_forward(const dc_op *op) {
    const float *truth = truth_of(op);
    size_t count = dc_floats_in(&op->y);
    float *delta = delta_of(op);
    if (truth) {
        report(op, true, dc_cost_loss(op->layer->options.cost.type, dc_x(op)->data, truth, op->y.data, delta, count));
        return DC_OK;
    }
    dc_zero(op->y.data, count);
    if (delta) dc_zero(delta, count);
    report(op, false, 0);
    return DC_OK;
}

static dc_status cost_backward(const dc_op *op) { return dc_pass_dy_back(op, op->layer->options.cost.scale); }

const dc_op_kind dc_cost_op = {.name = "cost", .forward = cost_forward, .backward = cost_backward, .is_loss = true};
