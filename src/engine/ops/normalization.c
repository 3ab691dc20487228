/* [normalization]. */
#include "layers/normalization.h"

#include "engine/ops/kinds.h"

static dc_response response_of(const dc_op *op) {
    return (dc_response){.images = (size_t)op->y.batch,
                         .channels = (size_t)op->y.channels,
                         .pixels = (size_t)dc_map_area(&op->y),
                         .size = (size_t)op->layer->options.normalization.size,
                         .alpha = op->layer->options.normalization.alpha,
                         .beta = op->layer->options.normalization.beta};
}

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    if (op->layer->options.normalization.size < 1) return dc_refuse_op(needs, "its size is under 1");
    needs->rereads_inputs = true;
    needs->kept = op->has_backward ? dc_map_values(&op->y) : 0;
    return DC_OK;
}

static dc_status forward(const dc_op *op) {
    dc_response shape = response_of(op);
    float *norms = op->has_backward ? op->kept : op->y.data;
    dc_response_forward(&shape, op->layer->options.normalization.kappa, dc_x(op)->data, norms, op->y.data);
    return DC_OK;
}

static dc_status backward(const dc_op *op) {
    dc_response shape = response_of(op);
    float *dx = dc_dx_to_add_to(op);
    if (dx) dc_response_backward(&shape, dc_x(op)->data, op->kept, op->dy.data, dx);
    return DC_OK;
}

const dc_op_kind dc_normalization_op = {
    .name = "normalization", .plan = plan, .forward = forward, .backward = backward};
