/* Takes over the layers around the convolutions. */
#include "plugin/alexeyab/update.h"
#include "plugin/layers/passes.h"

static const dc_passes *const passes_by_type[BLANK] = {
    [CONVOLUTIONAL] = &dc_convolution_passes,
    [MAXPOOL] = &dc_maxpool_passes,
    [LOCAL_AVGPOOL] = &dc_local_avgpool_passes,
    [AVGPOOL] = &dc_avgpool_passes,
    [UPSAMPLE] = &dc_upsample_passes,
    [ROUTE] = &dc_route_passes,
    [SHORTCUT] = &dc_sum_passes,
    [ACTIVE] = &dc_sum_passes,
    [SAM] = &dc_product_passes,
    [SCALE_CHANNELS] = &dc_product_passes,
    [DROPOUT] = &dc_dropout_passes,
    [CONNECTED] = &dc_connected_passes,
    [BATCHNORM] = &dc_batchnorm_passes,
    [LOCAL] = &dc_local_passes,
    [YOLO] = &dc_yolo_passes,
    [REGION] = &dc_region_passes,
    [SOFTMAX] = &dc_softmax_passes,
    [REORG] = &dc_reorg_passes,
    [REORG_OLD] = &dc_reorg_passes,
    [NORMALIZATION] = &dc_normalization_passes,
    [CROP] = &dc_crop_passes,
};

const dc_passes *dc_passes_of(const layer *l) { return l->type < BLANK ? passes_by_type[l->type] : NULL; }

dc_activation dc_activation_of(const layer *l) {
    dc_activation activation = DC_LINEAR;
    dc_host_activation(l->activation, &activation);
    return activation;
}

static void update(layer l, int batch, float rate, float momentum, float decay) {
    size_t weights = (size_t)l.nweights, filters = l.type == BATCHNORM ? (size_t)l.c : 0;
    if (l.type == CONNECTED || l.type == LOCAL) {
        filters = (size_t)l.outputs;
        weights = filters * (size_t)l.c * (size_t)l.size * (size_t)l.size;
    }
    dc_update_parameters(&l, weights, filters, (dc_sgd){rate, momentum, decay, batch});
}

/* Stock updates a layer, and clears its delta, only if `train` is set, and forgets to set it for most types. */
static void let_learn(layer *l) {
    if (!l->update || l->type == CONVOLUTIONAL) return;
    if (l->type == CONNECTED || l->type == LOCAL || l->type == BATCHNORM || l->type == SHORTCUT || l->type == IMPLICIT)
        l->update = update;
    if (l->type == CONNECTED || l->type == LOCAL || l->type == IMPLICIT || l->type == RNN || l->type == GRU ||
        l->type == LSTM)
        l->train = !l->onlyforward && l->stopbackward != 1;
}

/* The first layer's own forward pass, in a field that Darknet never uses. */
#define OWN_FORWARD(l) ((l)->reset_layer)

static void forward_first(layer l, network_state state) {
    if (state.train && state.net.layers) {
        dc_schedule_thaw(&state.net);
        dc_deltas_begin(&state.net);
    }
    ((dc_pass_fn *)OWN_FORWARD(&l))(l, state);
}

static void take_over(layer *l, int index) {
    const dc_passes *passes = dc_passes_of(l);
    if (!passes) return;
    if (passes->prepare) passes->prepare(l, index);
    dc_activation unused;
    if (l->type != CONVOLUTIONAL && !dc_host_activation(l->activation, &unused)) passes = &dc_normalizing_passes;
    if (passes->forward) l->forward = passes->forward;
    if (passes->backward) l->backward = passes->backward;
}

void dc_layers_attach(network *net) {
    if (net->n < 1 || dc_host_on_gpu(&net->layers[0])) return;
    for (int i = 0; i < net->n; i++) {
        take_over(&net->layers[i], i);
        let_learn(&net->layers[i]);
    }
    /* Attaching again must not wrap a program's own wrapper around ours. */
    layer *first = &net->layers[0];
    if (!OWN_FORWARD(first)) OWN_FORWARD(first) = (layer *)first->forward;
    if ((layer *)first->forward == OWN_FORWARD(first)) first->forward = forward_first;
}
