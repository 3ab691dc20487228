/* [connected]. */
#include "engine/ops/kinds.h"
#include "layers/matrix.h"

/* Packing pays only when both sides are large. On two Zen 5 cores, a 4096 to 2048 layer trains in 5.1 ms packed and
 * 7.0 ms in place at batch 16, but 2048 to 128 is no faster packed at any batch, and 128 to 10 is three times slower.
 */
static bool runs_as_convolution(const dc_op *op) {
    return op->layer->batch_norm.present || (op->y.batch >= 16 && op->y.channels >= 256);
}

static dc_dense dense_of(const dc_op *op) {
    return (dc_dense){
        .images = (size_t)op->y.batch, .inputs = dc_floats_per_image(dc_x(op)), .outputs = (size_t)op->y.channels};
}

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    if (runs_as_convolution(op)) return dc_planar_block_op.plan(op, needs);
    needs->rereads_inputs = true;
    needs->kept = dc_keeps_z(op) ? dc_map_values(&op->y) : 0;
    return DC_OK;
}

static dc_status forward(const dc_op *op) {
    if (runs_as_convolution(op)) return dc_planar_block_op.forward(op);
    const dc_parameters *parameters = &op->layer->parameters;
    dc_dense_forward(dense_of(op), dc_x(op)->data, parameters->weights.values, parameters->biases.values, dc_z(op));
    dc_activate(op->layer->activation, dc_z(op), op->y.data, dc_floats_in(&op->y));
    return DC_OK;
}

static dc_status backward(const dc_op *op) {
    if (runs_as_convolution(op)) return dc_planar_block_op.backward(op);
    const dc_op_input *input = &op->inputs[0];
    const dc_parameters *parameters = &op->layer->parameters;
    dc_activate_backward(op->layer->activation, dc_z(op), op->dy.data, dc_floats_in(&op->y));
    dc_dense_backward_weights(dense_of(op), input->x.data, op->dy.data, dc_gradient_of(op, &parameters->weights),
                              dc_gradient_of(op, &parameters->biases));
    if (input->dx.data)
        dc_dense_backward_input(dense_of(op), op->dy.data, parameters->weights.values, input->dx.data, input->mode);
    return DC_OK;
}

const dc_op_kind dc_connected_op = {.name = "connected",
                                    .plan = plan,
                                    .release = dc_release_planar_convolution,
                                    .forward = forward,
                                    .backward = backward};
