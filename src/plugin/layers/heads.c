/* [yolo], [region] and [softmax]. Their forward passes leave the loss's own gradient in their deltas. */
#include "layers/elementwise.h"
#include "layers/head.h"
#include "layers/normalization.h"
#include "plugin/layers/passes.h"
#include "plugin/layers/yolo.h"

dc_pass_fn forward_yolo_layer, forward_region_layer, forward_softmax_layer;

static dc_head head_of(const layer *l) {
    return (dc_head){(size_t)l->batch, (size_t)l->n, (size_t)l->classes, (size_t)l->h * (size_t)l->w};
}

static void pass_delta_back(layer l, network_state state) {
    dc_target target = dc_claim_input(&state);
    if (target.dx) dc_copy_scaled(l.delta, 1, target.dx, dc_all_inputs(&l), target.mode);
}

static void yolo_forward(layer l, network_state state) {
    if (state.train && !dc_yolo_covered(&l, &state.net, state.truth)) {
        dc_notice("the loss of [yolo] layer %d stays with stock Darknet for its options or labels", state.index);
        DC_STOCK(forward_yolo_layer)(l, state);
        return;
    }
    dc_head head = head_of(&l);
    dc_yolo_activate(&head, l.new_coords, l.scale_x_y, state.input, l.output);
    if (!state.train) return;
    dc_yolo yolo = dc_yolo_of(&l, &state.net);
    dc_yolo_targets targets = {l.delta, l.labels, l.class_ids};
    dc_yolo_totals totals;
    dc_require(dc_yolo_loss(&yolo, l.output, (const dc_truth *)state.truth, targets, &totals), state.index);
    dc_yolo_report(&l, &state, totals);
}

const dc_passes dc_yolo_passes = {.forward = yolo_forward, .backward = pass_delta_back};

static void region_forward(layer l, network_state state) {
    dc_head head = head_of(&l);
    if (state.train || l.softmax_tree || l.coords != DC_OBJECTNESS)
        DC_STOCK(forward_region_layer)(l, state);
    else
        dc_region_activate(&head, l.softmax, state.input, l.output);
}

const dc_passes dc_region_passes = {.forward = region_forward, .backward = pass_delta_back};

/* Darknet's [cost] after a [softmax] is a cross-entropy: its delta, like the layer's own, is already a gradient at the
 * logits. What any other layer sends back has still to go through the softmax. */
static bool ends_in_loss(const network_state *state) {
    return state->index + 1 >= state->net.n || state->net.layers[state->index + 1].type == COST;
}

static void softmax_forward(layer l, network_state state) {
    DC_STOCK(forward_softmax_layer)(l, state);
    if (state.train && !ends_in_loss(&state)) dc_zero(l.delta, dc_all_outputs(&l));
}

static void add_through_softmax(const layer *l, float *dx) {
    const tree *groups = l->softmax_tree;
    for (int image = 0; image < l->batch; image++) {
        size_t at = (size_t)image * (size_t)l->inputs;
        for (int g = 0; g < (groups ? groups->groups : l->groups); g++) {
            size_t count = (size_t)(groups ? groups->group_size[g] : l->inputs / l->groups);
            dc_softmax_backward(l->output + at, l->delta + at, 1 / l->temperature, dx + at, count);
            at += count;
        }
    }
}

static void softmax_backward(layer l, network_state state) {
    float *dx = dc_input_to_add_to(&l, &state);
    if (!dx) return;
    if (!ends_in_loss(&state)) {
        network_state no_loss = {.input = state.input};
        DC_STOCK(forward_softmax_layer)(l, no_loss); /* A dropout may have rewritten the output. */
        add_through_softmax(&l, dx);
        if (!state.truth || l.noloss) return;
        DC_STOCK(forward_softmax_layer)(l, state);
    }
    dc_copy_scaled(l.delta, 1 / l.temperature, dx, dc_all_inputs(&l), DC_ACCUMULATE);
}

const dc_passes dc_softmax_passes = {.forward = softmax_forward, .backward = softmax_backward};
