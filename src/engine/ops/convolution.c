/* The planar [convolutional], on block.h. It is also the other layers' batch norm: a [connected] is a convolution of
 * one pixel, and a [batchnorm] is a depthwise one whose weights are 1. */
#include "engine/ops/kinds.h"
#include "engine/window_shape.h"
#include "layers/kernels.h"
#include "layers/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void dc_release_planar_convolution(void *state) {
    dc_planar_convolution *convolution = state;
    if (convolution && convolution->plan) dc_plan_destroy(convolution->plan);
    free(convolution);
}

dc_status dc_plan_planar_convolution(dc_op *op, dc_conv_shape shape, const float *constant, dc_op_needs *needs) {
    if (dc_conv_out_height(&shape) != op->y.height || dc_conv_out_width(&shape) != op->y.width)
        return dc_refuse_op(needs, "its window does not give its output's size: check size, padding and dilation");
    size_t taps = constant ? (size_t)shape.size_y * (size_t)shape.size_x : 0;
    dc_planar_convolution *convolution = calloc(1, sizeof *convolution + (size_t)shape.filters * taps * sizeof(float));
    if (!convolution) return DC_NO_MEMORY;
    for (int filter = 0; constant && filter < shape.filters; filter++)
        memcpy(convolution->constant_weights + (size_t)filter * taps, constant, taps * sizeof(float));

    dc_status status = dc_plan_create(&shape, NULL, &convolution->plan);
    if (status != DC_OK) {
        free(convolution);
        return status == DC_NO_MEMORY ? status : dc_refuse_op(needs, "it has 2^31 weights or inputs, or more");
    }
    op->state = convolution;
    return DC_OK;
}

dc_conv_shape dc_convolution_shape(const dc_op *op) {
    const dc_map *x = dc_x(op);
    dc_shape input = {(int)x->channels, (int)x->height, (int)x->width};
    dc_window window = op->layer->window;
    if (op->layer->type == DC_LAYER_BATCHNORM) window = (dc_window){.size = 1, .groups = input.c};
    if (op->layer->type == DC_LAYER_CONNECTED) {
        window = (dc_window){.size = 1};
        input = (dc_shape){(int)dc_floats_per_image(x), 1, 1};
    }
    return dc_window_shape(&window, (int)x->batch, input, (int)op->y.channels);
}

static bool has_batch_norm(const dc_op *op) {
    return op->layer->batch_norm.present || op->layer->type == DC_LAYER_BATCHNORM;
}

/* Otherwise the forward pass is that of inference, and a backward pass computes conv(x, w) again. */
static bool runs_as_in_training(const dc_op *op) {
    if (!op->graph->training) return false;
    return has_batch_norm(op) ? !op->layer->frozen.statistics : op->has_backward;
}

static bool needs_z(const dc_op *op) { return has_batch_norm(op) || op->layer->activation != DC_LINEAR; }

/* `kept` and `scratch` both start with room for two values per filter. */
static ptrdiff_t per_filter_floats(const dc_op *op) { return dc_round_up(2 * op->y.channels, 16); }

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    static const float one = 1;
    if (has_batch_norm(op) && !op->layer->parameters.scales.values)
        return dc_refuse_op(needs, "it has batch norm, but shares weights that have none");
    ptrdiff_t with_z = per_filter_floats(op) + (needs_z(op) ? dc_map_values(&op->y) : 0);
    needs->rereads_inputs = true;
    needs->forward_scratch = per_filter_floats(op);
    if (op->has_backward && runs_as_in_training(op)) needs->kept = with_z;
    if (op->has_backward && !runs_as_in_training(op)) needs->backward_scratch = with_z;
    return dc_plan_planar_convolution(op, dc_convolution_shape(op), op->layer->type == DC_LAYER_BATCHNORM ? &one : NULL,
                                      needs);
}

static const dc_plan *plan_of(const dc_op *op) { return ((const dc_planar_convolution *)op->state)->plan; }

static dc_block block_of(const dc_op *op) {
    const dc_description *layer = op->layer;
    const dc_planar_convolution *convolution = op->state;
    const dc_parameters *parameters = &layer->parameters;
    return (dc_block){.activation = layer->activation,
                      .weights = layer->type == DC_LAYER_BATCHNORM ? convolution->constant_weights
                                                                   : parameters->weights.values,
                      .biases = parameters->biases.values,
                      .scales = has_batch_norm(op) ? parameters->scales.values : NULL,
                      .rolling_mean = parameters->rolling_mean,
                      .rolling_variance = parameters->rolling_variance,
                      .rolling_rate = layer->batch_norm.rolling_rate,
                      .epsilon = layer->batch_norm.epsilon > 0 ? layer->batch_norm.epsilon : 1e-5F};
}

/* An epsilon outside the root becomes the variance, in the scratch, that gives the same deviation. */
static dc_block inference_block_of(const dc_op *op) {
    dc_block block = block_of(op);
    float root_epsilon = op->layer->batch_norm.root_epsilon;
    if (!block.scales || root_epsilon == 0) return block;
    for (ptrdiff_t filter = 0; filter < op->y.channels; filter++) {
        float deviation = sqrtf(block.rolling_variance[filter]) + root_epsilon;
        op->scratch[filter] = deviation * deviation - block.epsilon;
    }
    block.rolling_variance = op->scratch;
    return block;
}

static dc_block_saved saved_in(const dc_op *op, float *buffer) {
    return (dc_block_saved){
        .z = needs_z(op) ? buffer + per_filter_floats(op) : NULL, .mean = buffer, .variance = buffer + op->y.channels};
}

static dc_block_gradients gradients_of(const dc_op *op) {
    const dc_parameters *parameters = &op->layer->parameters;
    return (dc_block_gradients){
        .weights = op->layer->type == DC_LAYER_BATCHNORM ? NULL : dc_gradient_of(op, &parameters->weights),
        .biases = dc_gradient_of(op, &parameters->biases),
        .scales = has_batch_norm(op) ? dc_gradient_of(op, &parameters->scales) : NULL};
}

static dc_status forward(const dc_op *op) {
    if (!runs_as_in_training(op)) {
        dc_block block = inference_block_of(op);
        return dc_block_infer(plan_of(op), &block, dc_x(op)->data, op->y.data);
    }
    dc_block block = block_of(op);
    dc_block_saved saved = {.z = op->y.data, .mean = op->scratch, .variance = op->scratch + op->y.channels};
    if (op->has_backward) saved = saved_in(op, op->kept);
    return dc_block_forward(plan_of(op), &block, dc_x(op)->data, &saved, op->y.data);
}

typedef struct rolling_job {
    const dc_op *op;
    dc_block block;
    dc_block_gradients gradients;
    const float *z;
} rolling_job;

/* With the rolling statistics, batch norm is a factor and a shift for each filter. Leaves dy at conv(x, w). */
static void back_through_rolling_norm(const void *data, size_t first, size_t end) {
    const rolling_job *job = data;
    const dc_block *block = &job->block;
    const dc_map *y = &job->op->y;
    const dc_span_kernels *spans = dc_spans();
    size_t area = (size_t)dc_map_area(y);
    for (size_t filter = first; filter < end; filter++) {
        float mean = block->rolling_mean[filter];
        float inverse_deviation = 1 / sqrtf(block->rolling_variance[filter] + block->epsilon);
        float factor = block->scales[filter] * inverse_deviation;
        double bias_gradient = 0;
        double scale_gradient = 0;
        for (size_t plane = filter; plane < dc_planes_in(y); plane += (size_t)y->channels) {
            for (size_t done = 0; done < area; done += DC_STRIP) {
                size_t count = dc_smaller(DC_STRIP, area - done);
                const float *z = job->z + plane * area + done;
                float *dy = job->op->dy.data + plane * area + done;
                float normalised[DC_STRIP];
                spans->scale(normalised, z, factor, count, DC_OVERWRITE);
                spans->fill(normalised, block->biases[filter] - mean * factor, count, DC_ACCUMULATE);
                dc_activate_backward(block->activation, normalised, dy, count);
                float sum = spans->sum(dy, count);
                bias_gradient += sum;
                scale_gradient += (spans->dot(dy, z, count) - mean * sum) * inverse_deviation;
                spans->scale(dy, dy, factor, count, DC_OVERWRITE);
            }
        }
        if (job->gradients.biases) job->gradients.biases[filter] += (float)bias_gradient;
        if (job->gradients.scales) job->gradients.scales[filter] += (float)scale_gradient;
    }
}

static dc_status backward_after_inference(const dc_op *op) {
    const dc_op_input *input = &op->inputs[0];
    dc_block block = inference_block_of(op);
    dc_block_saved saved = saved_in(op, op->scratch);
    dc_block_gradients gradients = gradients_of(op);
    dc_status status = saved.z ? dc_forward(plan_of(op), input->x.data, block.weights, saved.z, DC_OVERWRITE) : DC_OK;
    if (status != DC_OK) return status;
    if (!block.scales)
        return dc_block_backward(plan_of(op), &block, input->x.data, &saved, op->dy.data, &gradients, input->dx.data,
                                 input->mode);

    rolling_job job = {.op = op, .block = block, .gradients = gradients, .z = saved.z};
    dc_split((size_t)op->y.channels, 4 * (size_t)dc_map_pixels(&op->y), back_through_rolling_norm, &job);
    if (gradients.weights)
        status = dc_backward_weights(plan_of(op), input->x.data, op->dy.data, gradients.weights, DC_ACCUMULATE);
    if (status != DC_OK || !input->dx.data) return status;
    return dc_backward_input(plan_of(op), op->dy.data, block.weights, input->dx.data, input->mode);
}

static dc_status backward(const dc_op *op) {
    if (!runs_as_in_training(op)) return backward_after_inference(op);
    const dc_op_input *input = &op->inputs[0];
    dc_block block = block_of(op);
    dc_block_saved saved = saved_in(op, op->kept);
    dc_block_gradients gradients = gradients_of(op);
    return dc_block_backward(plan_of(op), &block, input->x.data, &saved, op->dy.data, &gradients, input->dx.data,
                             input->mode);
}

const dc_op_kind dc_planar_block_op = {.name = "planar convolution",
                                       .plan = plan,
                                       .release = dc_release_planar_convolution,
                                       .forward = forward,
                                       .backward = backward};
