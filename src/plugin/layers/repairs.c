/* Layers whose forward pass stays as it is, and whose backward pass needs help. */
#include "layers/normalization.h"
#include "plugin/alexeyab/convolution.h"
#include "plugin/layers/passes.h"

dc_pass_fn backward_convolutional_layer, backward_reorg_layer, backward_reorg_old_layer;

static void convolution_backward(layer l, network_state state) {
    if (!dc_conv_is_ours(&l)) {
        dc_backward_adding(DC_STOCK(backward_convolutional_layer), &l, state);
        return;
    }
    dc_target target = dc_claim_input(&state);
    state.delta = target.dx;
    DC_CONV_OVERWRITES(&l) = target.mode == DC_OVERWRITE;
    dc_conv_backward(&l, &state);
}

const dc_passes dc_convolution_passes = {.backward = convolution_backward};

static void stock_reorg_backward(layer l, network_state state) {
    if (state.delta) (l.type == REORG ? DC_STOCK(backward_reorg_layer) : DC_STOCK(backward_reorg_old_layer))(l, state);
}

static void reorg_backward(layer l, network_state state) { dc_backward_adding(stock_reorg_backward, &l, state); }

const dc_passes dc_reorg_passes = {.backward = reorg_backward};

/* Stock holds the norms still. */
static void normalization_backward(layer l, network_state state) {
    dc_response shape = {(size_t)l.batch, (size_t)l.c, (size_t)l.h * (size_t)l.w, (size_t)l.size, l.alpha, l.beta};
    float *dx = dc_input_to_add_to(&l, &state);
    if (dx) dc_response_backward(&shape, state.input, l.norms, l.delta, dx);
}

const dc_passes dc_normalization_passes = {.backward = normalization_backward};
