/* [route], [shortcut], [activation], [sam], [scale_channels] and [dropout]. */
#include "layers/elementwise.h"
#include "layers/join.h"
#include "plugin/layers/passes.h"

static void route_forward(layer l, network_state state) {
    float *y = l.output;
    for (int i = 0; i < l.n; i++) {
        size_t whole = (size_t)l.input_sizes[i], part = whole / (size_t)l.groups;
        const float *x = state.net.layers[l.input_layers[i]].output + part * (size_t)l.group_id;
        dc_copy_slice((dc_slice){(size_t)l.batch, part, whole, (size_t)l.outputs}, x, y, DC_OVERWRITE);
        y += part;
    }
}

static void route_backward(layer l, network_state state) {
    const float *dy = l.delta;
    for (int i = 0; i < l.n; i++) {
        size_t images = (size_t)l.batch, whole = (size_t)l.input_sizes[i], part = whole / (size_t)l.groups;
        size_t first = part * (size_t)l.group_id, end = first + part;
        dc_target target = dc_claim_layer(&state.net, l.input_layers[i]);
        if (target.mode == DC_OVERWRITE) {
            dc_zero_rows(target.dx, images, first, whole);
            dc_zero_rows(target.dx + end, images, whole - end, whole);
        }
        if (target.dx)
            dc_copy_slice((dc_slice){images, part, (size_t)l.outputs, whole}, dy, target.dx + first, target.mode);
        dy += part;
    }
}

const dc_passes dc_route_passes = {.forward = route_forward, .backward = route_backward};

/* The layer before, and another by its index. A backward pass claims their deltas, and must use them in that order. */
static dc_term input_operand(const layer *l, const network_state *state, bool backward) {
    dc_target target = backward ? dc_claim_input(state) : (dc_target){0};
    return (dc_term){state->input, (size_t)l->inputs, target.dx, target.mode};
}

static dc_term layer_operand(const network *net, int index, bool backward) {
    dc_target target = backward ? dc_claim_layer(net, index) : (dc_target){0};
    return (dc_term){net->layers[index].output, (size_t)net->layers[index].outputs, target.dx, target.mode};
}

/* An [activation] is a shortcut with no sources. */
static void run_sum(const layer *l, const network_state *state, bool backward) {
    static const dc_weighting weightings[] = {[NO_NORMALIZATION] = DC_WEIGHTS_PLAIN,
                                              [RELU_NORMALIZATION] = DC_WEIGHTS_RELU,
                                              [SOFTMAX_NORMALIZATION] = DC_WEIGHTS_SOFTMAX};
    dc_term terms[l->n + 1];
    terms[0] = input_operand(l, state, backward);
    for (int i = 0; i < l->n; i++) terms[i + 1] = layer_operand(&state->net, l->input_layers[i], backward);
    dc_sum sum = {.images = (size_t)l->batch,
                  .count = (size_t)l->n + 1,
                  .terms = terms,
                  .activation = dc_activation_of(l),
                  .weights = l->weights,
                  .groups = (size_t)(l->nweights / (l->n + 1)),
                  .weighting = weightings[l->weights_normalization]};
    if (backward)
        dc_require(dc_sum_backward(&sum, l->delta, l->weight_updates), state->index);
    else
        dc_sum_forward(&sum, l->output);
}

static void sum_forward(layer l, network_state state) { run_sum(&l, &state, false); }
static void sum_backward(layer l, network_state state) { run_sum(&l, &state, true); }

const dc_passes dc_sum_passes = {.forward = sum_forward, .backward = sum_backward};

/* The layer before is the gate. Resizing keeps only these layers' output sizes up to date. */
static dc_gated_product product_of(const layer *l, const network_state *state, bool backward) {
    dc_gated_product product = {.images = (size_t)l->batch,
                                .channels = (size_t)l->out_c,
                                .pixels = (size_t)l->out_h * (size_t)l->out_w,
                                .input = layer_operand(&state->net, l->index, backward),
                                .gating = l->scale_wh ? DC_GATE_PIXELS : DC_GATE_CHANNELS,
                                .activation = dc_activation_of(l)};
    product.gate = input_operand(l, state, backward);
    if (l->type == SAM) product.gating = DC_GATE_VALUES;
    return product;
}

static void product_forward(layer l, network_state state) {
    dc_gated_product product = product_of(&l, &state, false);
    dc_product_forward(&product, l.output);
}

static void product_backward(layer l, network_state state) {
    dc_gated_product product = product_of(&l, &state, true);
    dc_product_backward(&product, l.delta);
}

const dc_passes dc_product_passes = {.forward = product_forward, .backward = product_backward};

/* One number from rand() seeds the whole mask, so srand() still fixes it. */
static void dropout_forward(layer l, network_state state) {
    if (state.train) dc_dropout(state.input, l.rand, (uint32_t)rand(), l.probability, dc_all_inputs(&l));
}

static void dropout_backward(layer l, network_state state) {
    float *delta = dc_input_to_add_to(&l, &state);
    if (delta) dc_drop(delta, l.rand, l.probability, dc_all_inputs(&l));
}

const dc_passes dc_dropout_passes = {.forward = dropout_forward, .backward = dropout_backward};
