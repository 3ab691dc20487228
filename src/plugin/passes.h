/* The pointers that the forks' layers get. AlexeyAB's passes take their layer by value and hank-ai's by reference, so
 * a host names the type in DC_LAYER_ARGUMENT. Include it after plugin/structs.h. Valid C and C++. */
#ifndef DC_PLUGIN_PASSES_H
#define DC_PLUGIN_PASSES_H

#include "plugin/structs.h"

static dc_host_call call_of(layer *l, const network_state *state) {
    dc_host_call call = {.adapted = dc_host_adapted(l),
                         .layer = l,
                         .state = state,
                         .network = &state->net,
                         .output = l->output,
                         .delta = l->delta,
                         .input = state->input,
                         .input_delta = state->delta,
                         .truth = state->truth,
                         .train = state->train != 0};
    return call;
}

static void adapted_forward(DC_LAYER_ARGUMENT l, network_state state) {
    dc_host_call call = call_of(&l, &state);
    dc_adapter_forward(&call);
}

static void adapted_backward(DC_LAYER_ARGUMENT l, network_state state) {
    dc_host_call call = call_of(&l, &state);
    dc_adapter_backward(&call);
}

static void adapted_update(DC_LAYER_ARGUMENT l, int batch, float rate, float momentum, float decay) {
    dc_update_rule rule;
    memset(&rule, 0, sizeof rule);
    rule.sgd.rate = rate;
    rule.sgd.momentum = momentum;
    rule.sgd.decay = decay;
    rule.sgd.batch = batch;
    dc_adapter_update(&l, rule);
}

/* NOLINTBEGIN(misc-definitions-in-headers): one file of a plugin includes this */
dc_host_passes dc_host_take_over(void *host_layer, bool with_update) {
    layer *l = (layer *)host_layer;
    dc_host_passes stock = {.forward = (dc_host_pass)l->forward, .backward = (dc_host_pass)l->backward};
    l->forward = adapted_forward;
    l->backward = adapted_backward;
    if (with_update && l->update) l->update = adapted_update;
    return stock;
}

void dc_host_run(dc_host_pass pass, const dc_host_call *call) {
    network_state state = *(const network_state *)call->state;
    state.delta = call->input_delta;
    ((__typeof__(&adapted_forward))pass)(*(layer *)call->layer, state);
}
/* NOLINTEND(misc-definitions-in-headers) */

#endif
