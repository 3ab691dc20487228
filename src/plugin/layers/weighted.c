/* [connected], [batchnorm] and [local]. Batch norm is the convolutional layer's: a [connected] that has it is a
 * convolution of one pixel, and a [batchnorm] is a depthwise one of one weight. */
#include "layers/local.h"
#include "layers/matrix.h"
#include "plugin/alexeyab/update.h"
#include "plugin/layers/passes.h"
#include "plugin/view.h"

/* A [batchnorm]'s weights, which are all 1. Stock frees this field and has no other use for it here. */
#define ONES(l) ((l)->norms)

static bool is_training(const layer *l, const network_state *state) { return state->train && !l->onlyforward; }

static dc_conv_view view_of(layer *l, const network_state *state) {
    bool connected = l->type == CONNECTED;
    if (!connected) l->batch_normalize = 1, l->weights = ONES(l);
    dc_conv_view view = {.index = state->index,
                         .training = is_training(l, state),
                         .shape = {l->batch, l->c, l->h, l->w, l->out_c, connected ? 1 : l->c, 1, 1, 1, 1, 0, 0, 1},
                         .block.activation = connected ? dc_activation_of(l) : DC_LINEAR,
                         .block.rolling_rate = connected ? 0.05F : 0.1F,
                         DC_VIEW_BUFFERS(l)};
    if (dc_never_learns(l)) view.gradients = (dc_block_gradients){0};
    return view;
}

static void view_forward(layer l, network_state state) {
    if (is_training(&l, &state)) DC_KEEP_SIZED(l, state, x);
    dc_conv_view view = view_of(&l, &state);
    dc_view_forward(&view, state.input, l.output);
}

static void view_backward(layer l, network_state state) {
    dc_conv_view view = view_of(&l, &state);
    dc_target target = dc_claim_input(&state);
    dc_view_backward(&view, state.input, l.delta, target.dx, target.mode);
}

static dc_dense dense_of(const layer *l) { return (dc_dense){(size_t)l->batch, (size_t)l->inputs, (size_t)l->outputs}; }

/* Packing pays only when both sides are large. On two Zen 5 cores, a 4096 to 2048 layer trains in 5.1 ms packed and
 * 7.0 ms in place at batch 16, but 2048 to 128 is no faster packed at any batch, and 128 to 10 is three times slower.
 */
static bool runs_as_convolution(const layer *l) { return l->batch_normalize || (l->batch >= 16 && l->outputs >= 256); }

static void connected_forward(layer l, network_state state) {
    if (runs_as_convolution(&l)) {
        view_forward(l, state);
        return;
    }
    dc_dense_forward(dense_of(&l), state.input, l.weights, l.biases, l.x);
    dc_activate(dc_activation_of(&l), l.x, l.output, dc_all_outputs(&l));
}

static void connected_backward(layer l, network_state state) {
    if (runs_as_convolution(&l)) {
        view_backward(l, state);
        return;
    }
    dc_target target = dc_claim_input(&state);
    dc_activate_backward(dc_activation_of(&l), l.x, l.delta, dc_all_outputs(&l));
    dc_dense_backward_weights(dense_of(&l), state.input, l.delta, l.weight_updates, l.bias_updates);
    if (target.dx) dc_dense_backward_input(dense_of(&l), l.delta, l.weights, target.dx, target.mode);
}

/* `x` keeps the values from before the activation or the batch norm. */
static void reserve_x(layer *l, int index) { dc_reserve(&l->x, dc_all_outputs(l), index); }

static void prepare_batchnorm(layer *l, int index) {
    dc_reserve(&ONES(l), (size_t)l->c, index);
    for (int c = 0; c < l->c; c++) ONES(l)[c] = 1;
}

const dc_passes dc_connected_passes = {connected_forward, connected_backward, reserve_x};
const dc_passes dc_batchnorm_passes = {view_forward, view_backward, prepare_batchnorm};

/* `pad` is a flag. It keeps the size, although stock then pads by one pixel whatever the window. */
static dc_local local_of(const layer *l) {
    int padding = l->pad ? l->size / 2 : 0;
    return (dc_local){l->batch, l->c, l->h, l->w, l->n, l->out_h, l->out_w, l->size, l->stride, padding};
}

static void local_forward(layer l, network_state state) {
    dc_local shape = local_of(&l);
    dc_local_forward(&shape, state.input, l.weights, l.biases, l.x);
    dc_activate(dc_activation_of(&l), l.x, l.output, dc_all_outputs(&l));
}

static void local_backward(layer l, network_state state) {
    dc_local shape = local_of(&l);
    dc_activate_backward(dc_activation_of(&l), l.x, l.delta, dc_all_outputs(&l));
    dc_local_backward(&shape, state.input, l.weights, l.delta, dc_input_to_add_to(&l, &state), l.weight_updates,
                      l.bias_updates);
}

static void prepare_local(layer *l, int index) {
    free(l->col_image); /* Only stock's passes use it, and stock never frees it. */
    l->col_image = NULL;
    reserve_x(l, index);
}

const dc_passes dc_local_passes = {local_forward, local_backward, prepare_local};
