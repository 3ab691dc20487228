/* The kinds that dc_op_kind_of() chooses from, and what their files share. */
#ifndef DC_ENGINE_OPS_KINDS_H
#define DC_ENGINE_OPS_KINDS_H

#include "engine/ops/ops.h"
#include "layers/elementwise.h"

extern const dc_op_kind dc_planar_block_op; /* [convolutional], [batchnorm], and a [connected] that runs as one */
extern const dc_op_kind dc_connected_op, dc_local_op, dc_implicit_op;
extern const dc_op_kind dc_maxpool_op, dc_depthpool_op, dc_local_avgpool_op, dc_avgpool_op, dc_upsample_op;
extern const dc_op_kind dc_sum_op, dc_product_op, dc_dropout_op, dc_reorg_op, dc_crop_op, dc_normalization_op;
extern const dc_op_kind dc_softmax_op, dc_cost_op;
extern const dc_op_kind dc_yolo_op, dc_region_op, dc_gaussian_yolo_op, dc_detection_op, dc_contrastive_op;

/* For an operation with one input. */
static inline const dc_map *dc_x(const dc_op *op) { return &op->inputs[0].x; }

static inline size_t dc_floats_in(const dc_map *map) { return (size_t)dc_map_values(map); }
static inline size_t dc_floats_per_image(const dc_map *map) { return (size_t)(map->channels * dc_map_area(map)); }
static inline size_t dc_planes_in(const dc_map *map) { return (size_t)(map->batch * map->channels); }
static inline bool dc_same_area(const dc_map *a, const dc_map *b) {
    return a->height == b->height && a->width == b->width;
}

static inline dc_status dc_refuse_op(dc_op_needs *needs, const char *reason) {
    needs->refusal = reason;
    return DC_UNSUPPORTED;
}

static inline bool dc_always_channels_last(const dc_op *op) {
    (void)op;
    return true;
}

/* Where one of the layer's parameters gathers its gradient; null if it gets none. */
static inline float *dc_gradient_of(const dc_op *op, const dc_parameter *parameter) {
    return op->layer->frozen.parameters ? NULL : parameter->updates;
}

/* The first input's planar gradient, for a pass that can only add to it; null if it is not wanted. */
static inline float *dc_dx_to_add_to(const dc_op *op) {
    const dc_op_input *input = &op->inputs[0];
    if (input->dx.data && input->mode == DC_OVERWRITE) dc_zero(input->dx.data, dc_floats_in(&input->x));
    return input->dx.data;
}

/* dx = factor * dy, planar. */
static inline dc_status dc_pass_dy_back(const dc_op *op, float factor) {
    const dc_op_input *input = &op->inputs[0];
    if (input->dx.data) dc_copy_scaled(op->dy.data, factor, input->dx.data, dc_floats_in(&op->y), input->mode);
    return DC_OK;
}

/* For a planar layer that computes z and then its activation. It keeps z where the backward pass needs it. */
static inline bool dc_keeps_z(const dc_op *op) { return op->has_backward && op->layer->activation != DC_LINEAR; }
static inline float *dc_z(const dc_op *op) { return dc_keeps_z(op) ? op->kept : op->y.data; }

/* The start of this layer's own random numbers for this batch. */
uint64_t dc_op_seed(const dc_op *op);

/* Plans a convolution from the operation's x to its y into op->state. `constant`, if not null, is the weights of one
 * filter, which every filter gets. */
typedef struct dc_planar_convolution {
    dc_plan *plan;
    float constant_weights[];
} dc_planar_convolution;
dc_status dc_plan_planar_convolution(dc_op *op, dc_conv_shape shape, const float *constant, dc_op_needs *needs);
void dc_release_planar_convolution(void *state);

/* Of a [convolutional], or of the convolution that a [connected] or a [batchnorm] is. */
dc_conv_shape dc_convolution_shape(const dc_op *op);

#endif
