/* The blur that follows an antialiased layer: a depthwise convolution with fixed weights, at the layer's stride. */
#include "engine/ops/kinds.h"

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    static const float mean_of_four[] = {0.25F, 0.25F, 0.25F, 0.25F};
    static const float binomial[] = {0.0625F, 0.125F, 0.0625F, 0.125F, 0.25F, 0.125F, 0.0625F, 0.125F, 0.0625F};
    const dc_map *x = dc_x(op);
    const dc_window *window = &op->layer->window;
    bool small = window->antialiasing == 2;
    dc_conv_shape shape = {.batch = (int)x->batch,
                           .channels = (int)x->channels,
                           .height = (int)x->height,
                           .width = (int)x->width,
                           .filters = (int)x->channels,
                           .groups = (int)x->channels,
                           .size_y = small ? 2 : 3,
                           .size_x = small ? 2 : 3,
                           .stride_y = window->stride_h,
                           .stride_x = window->stride_w,
                           .padding_y = small ? 0 : 1,
                           .padding_x = small ? 0 : 1};
    return dc_plan_planar_convolution(op, shape, small ? mean_of_four : binomial, needs);
}

static dc_status forward(const dc_op *op) {
    const dc_planar_convolution *blur = op->state;
    return dc_forward(blur->plan, dc_x(op)->data, blur->constant_weights, op->y.data, DC_OVERWRITE);
}

static dc_status backward(const dc_op *op) {
    const dc_planar_convolution *blur = op->state;
    const dc_op_input *input = &op->inputs[0];
    if (!input->dx.data) return DC_OK;
    return dc_backward_input(blur->plan, op->dy.data, blur->constant_weights, input->dx.data, input->mode);
}

const dc_op_kind dc_blur_op = {
    .name = "blur", .plan = plan, .release = dc_release_planar_convolution, .forward = forward, .backward = backward};
