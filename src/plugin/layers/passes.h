/* Our passes for each type of layer. A backward pass claims the delta of each of its inputs (see deltas.h). */
#ifndef DC_PLUGIN_LAYERS_PASSES_H
#define DC_PLUGIN_LAYERS_PASSES_H

#include "plugin/layers/deltas.h"
#include "plugin/view.h"

/* A null member leaves that step as it is. */
typedef struct dc_passes {
    dc_pass_fn *forward, *backward;
    void (*prepare)(layer *l, int index); /* Idempotent. */
} dc_passes;

/* Null for a layer that stays with stock. */
const dc_passes *dc_passes_of(const layer *l);

/* Linear for normalize_channels*, which dc_normalizing_passes applies around the layer's own passes. */
dc_activation dc_activation_of(const layer *l);

/* Makes a buffer of the layer, which is the copy that a pass was given, as large as its output. Stock's resizing
 * forgets those that it does not use itself. */
#define DC_KEEP_SIZED(l, state, field)                                                                                 \
    do {                                                                                                               \
        if (dc_holds((l).field, dc_all_outputs(&(l)))) break;                                                          \
        dc_reserve(&(state).net.layers[(state).index].field, dc_all_outputs(&(l)), (state).index);                     \
        (l).field = (state).net.layers[(state).index].field;                                                           \
    } while (0)

extern const dc_passes dc_maxpool_passes, dc_local_avgpool_passes, dc_avgpool_passes, dc_upsample_passes;
extern const dc_passes dc_route_passes, dc_sum_passes, dc_product_passes, dc_dropout_passes;
extern const dc_passes dc_connected_passes, dc_batchnorm_passes, dc_local_passes;
extern const dc_passes dc_yolo_passes, dc_region_passes, dc_softmax_passes;
extern const dc_passes dc_convolution_passes, dc_reorg_passes, dc_normalization_passes, dc_crop_passes;
extern const dc_passes dc_normalizing_passes;

#endif
