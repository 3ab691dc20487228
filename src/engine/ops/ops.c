#include "base/random.h"
#include "engine/ops/kinds.h"

static const dc_op_kind *const kinds[DC_LAYER_TYPE_COUNT] = {
    [DC_LAYER_CONVOLUTIONAL] = &dc_planar_block_op,
    [DC_LAYER_BATCHNORM] = &dc_planar_block_op,
    [DC_LAYER_CONNECTED] = &dc_connected_op,
    [DC_LAYER_LOCAL] = &dc_local_op,
    [DC_LAYER_IMPLICIT] = &dc_implicit_op,
    [DC_LAYER_MAXPOOL] = &dc_maxpool_op,
    [DC_LAYER_LOCAL_AVGPOOL] = &dc_local_avgpool_op,
    [DC_LAYER_AVGPOOL] = &dc_avgpool_op,
    [DC_LAYER_UPSAMPLE] = &dc_upsample_op,
    [DC_LAYER_REORG] = &dc_reorg_op,
    [DC_LAYER_REORG3D] = &dc_reorg_op,
    [DC_LAYER_CROP] = &dc_crop_op,
    [DC_LAYER_SHORTCUT] = &dc_sum_op,
    [DC_LAYER_ACTIVATION] = &dc_sum_op,
    [DC_LAYER_SCALE_CHANNELS] = &dc_product_op,
    [DC_LAYER_SAM] = &dc_product_op,
    [DC_LAYER_NORMALIZATION] = &dc_normalization_op,
    [DC_LAYER_DROPOUT] = &dc_dropout_op,
    [DC_LAYER_YOLO] = &dc_yolo_op,
    [DC_LAYER_GAUSSIAN_YOLO] = &dc_gaussian_yolo_op,
    [DC_LAYER_REGION] = &dc_region_op,
    [DC_LAYER_DETECTION] = &dc_detection_op,
    [DC_LAYER_SOFTMAX] = &dc_softmax_op,
    [DC_LAYER_COST] = &dc_cost_op,
    [DC_LAYER_CONTRASTIVE] = &dc_contrastive_op,
};

const dc_op_kind *dc_op_kind_of(const dc_description *layer) {
    if (layer->type == DC_LAYER_MAXPOOL && layer->options.maxpool.depth) return &dc_depthpool_op;
    return (unsigned)layer->type < DC_LAYER_TYPE_COUNT ? kinds[layer->type] : NULL;
}

uint64_t dc_op_seed(const dc_op *op) {
    uint32_t seed = dc_scramble((uint32_t)op->index + 1);
    seed = dc_scramble(seed ^ (uint32_t)op->batch->seed);
    return dc_scramble(seed ^ (uint32_t)(op->batch->seed >> 32));
}
