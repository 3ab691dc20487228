/* [implicit]: every image's output is the layer's weights. */
#include "engine/ops/kinds.h"

static dc_status forward(const dc_op *op) {
    size_t length = dc_floats_per_image(&op->y);
    dc_slice each_image = {.rows = (size_t)op->y.batch, .length = length, .from_pitch = 0, .to_pitch = length};
    dc_copy_slice(each_image, op->layer->parameters.weights.values, op->y.data, DC_OVERWRITE);
    return DC_OK;
}

static dc_status backward(const dc_op *op) {
    size_t length = dc_floats_per_image(&op->y);
    float *gradient = dc_gradient_of(op, &op->layer->parameters.weights);
    for (size_t image = 0; gradient && image < (size_t)op->y.batch; image++)
        dc_copy_scaled(op->dy.data + image * length, 1, gradient, length, DC_ACCUMULATE);
    return DC_OK;
}

const dc_op_kind dc_implicit_op = {.name = "implicit", .forward = forward, .backward = backward};
