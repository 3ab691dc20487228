/* [local]. */
#include "layers/local.h"

#include "engine/ops/kinds.h"

static dc_local local_of(const dc_op *op) {
    const dc_map *x = dc_x(op);
    return (dc_local){.images = (int)x->batch,
                      .channels = (int)x->channels,
                      .height = (int)x->height,
                      .width = (int)x->width,
                      .filters = (int)op->y.channels,
                      .out_height = (int)op->y.height,
                      .out_width = (int)op->y.width,
                      .size = op->layer->window.size,
                      .stride = op->layer->window.stride_h,
                      .padding = op->layer->window.pad_before};
}

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    needs->rereads_inputs = true;
    needs->kept = dc_keeps_z(op) ? dc_map_values(&op->y) : 0;
    return DC_OK;
}

static dc_status forward(const dc_op *op) {
    const dc_parameters *parameters = &op->layer->parameters;
    dc_local shape = local_of(op);
    dc_local_forward(&shape, dc_x(op)->data, parameters->weights.values, parameters->biases.values, dc_z(op));
    dc_activate(op->layer->activation, dc_z(op), op->y.data, dc_floats_in(&op->y));
    return DC_OK;
}

static dc_status backward(const dc_op *op) {
    const dc_parameters *parameters = &op->layer->parameters;
    dc_local shape = local_of(op);
    dc_activate_backward(op->layer->activation, dc_z(op), op->dy.data, dc_floats_in(&op->y));
    dc_local_backward(&shape, dc_x(op)->data, parameters->weights.values, op->dy.data, dc_dx_to_add_to(op),
                      dc_gradient_of(op, &parameters->weights), dc_gradient_of(op, &parameters->biases));
    return DC_OK;
}

const dc_op_kind dc_local_op = {.name = "local", .plan = plan, .forward = forward, .backward = backward};
