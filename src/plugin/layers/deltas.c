#include "plugin/layers/deltas.h"

#include "layers/elementwise.h"
#include "plugin/layers/passes.h"

/* A frozen layer's delta is unused, and stock may not have made it or kept its size. */
static float *live_delta(const layer *l) { return l->onlyforward || l->outputs <= 0 ? NULL : l->delta; }

/* Other layers fill their deltas in the forward pass, or share them with layers inside them. */
static float *delta_to_start(const layer *l) {
    return dc_passes_of(l) && l->type != YOLO && l->type != REGION && l->type != DROPOUT ? live_delta(l) : NULL;
}

static void mark(const network *net, int index) {
    float *delta = index < 0 ? NULL : delta_to_start(&net->layers[dc_owner_of(net, index)]);
    if (delta) dc_delta_mark_unwritten(delta);
}

static void mark_inputs(const network *net, int index) {
    for (int i = 0; i < dc_input_count(&net->layers[index]); i++) mark(net, dc_nth_input(net, index, i));
}

/* Stock's passes reach only the layer before their own, so they come after any of ours that write the same delta. */
void dc_deltas_begin(const network *net) {
    for (const layer *l = net->layers; l < net->layers + net->n; l++)
        if (delta_to_start(l)) l->delta[0] = 0;
    int i = net->n - 1;
    for (; i >= 0 && !net->layers[i].stopbackward; i--) {
        const layer *l = &net->layers[i];
        if (dc_passes_of(l) && l->type != DROPOUT && !l->onlyforward) mark_inputs(net, i);
    }
    while (--i >= 0) mark(net, i); /* The backward pass stops short of these, so nothing reads them. */
    for (const layer *l = net->layers; l < net->layers + net->n; l++)
        if (delta_to_start(l) && !dc_delta_is_unwritten(l->delta)) dc_zero(l->delta, dc_all_outputs(l));
}

/* How stock clears a delta. Multiplying would also keep any NaN that a resize left in it. */
DC_HOOK(void, scal_cpu, (int count, float factor, float *x, int step)) {
    if (factor != 0 || step != 1 || count <= 0 || !dc_plugin_enabled())
        DC_STOCK(scal_cpu)(count, factor, x, step);
    else if (!dc_delta_is_unwritten(x))
        dc_zero(x, (size_t)count);
}

static dc_target claim(float *delta) {
    if (!delta || !dc_delta_is_unwritten(delta)) return (dc_target){delta, DC_ACCUMULATE};
    delta[0] = 0;
    return (dc_target){delta, DC_OVERWRITE};
}

dc_target dc_claim_layer(const network *net, int index) {
    return claim(live_delta(&net->layers[dc_owner_of(net, index)]));
}

dc_target dc_claim_input(const network_state *state) {
    /* A program may call one layer's pass on buffers of its own. */
    bool in_network =
        state->net.layers && state->index > 0 && state->net.layers[state->index - 1].delta == state->delta;
    return in_network ? dc_claim_layer(&state->net, state->index - 1) : claim(state->delta);
}

float *dc_input_to_add_to(const layer *l, const network_state *state) {
    dc_target target = dc_claim_input(state);
    if (target.mode == DC_OVERWRITE) dc_zero(target.dx, dc_all_inputs(l));
    return target.dx;
}

void dc_backward_adding(dc_pass_fn *overwriting, const layer *l, network_state state) {
    size_t count = (size_t)l->batch * (size_t)l->c * (size_t)l->h * (size_t)l->w;
    dc_target target = dc_claim_input(&state);
    bool apart = target.dx && target.mode == DC_ACCUMULATE;
    state.delta = apart ? dc_reallocate(NULL, count * sizeof(float), state.index) : target.dx;
    if (state.delta) dc_zero(state.delta, count); /* The pass may leave some values alone. */
    overwriting(*l, state);
    if (!apart) return;
    dc_copy_scaled(state.delta, 1, target.dx, count, DC_ACCUMULATE);
    free(state.delta);
}
