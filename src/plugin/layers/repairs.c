/* Repairs that go around a layer's own passes, or replace only the backward one. */
#include "layers/normalization.h"
#include "plugin/alexeyab/convolution.h"
#include "plugin/alexeyab/epilogue.h"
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

static dc_maps maps_of(const layer *l) { return (dc_maps){l->batch, l->out_c, l->out_h, l->out_w}; }

/* Stock has normalize_channels* only for convolutions, and outputs 0 elsewhere. */
static void normalizing_forward(layer l, network_state state) {
    float *y = l.output;
    if (state.train) {
        DC_KEEP_SIZED(l, state, activation_input);
        l.output = l.activation_input;
    }
    dc_passes_of(&l)->forward(l, state);
    dc_normalize_channels(l.activation, maps_of(&l), l.output, y);
}

static void normalizing_backward(layer l, network_state state) {
    dc_normalize_channels_backward(l.activation, maps_of(&l), l.activation_input, l.delta);
    dc_passes_of(&l)->backward(l, state);
}

const dc_passes dc_normalizing_passes = {.forward = normalizing_forward, .backward = normalizing_backward};
