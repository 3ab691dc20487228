/* The start of a pass. Darknet resizes, fuses and copies layers unseen, so each pass describes them afresh. */
#include "plugin/adapter/describe.h"
#include "plugin/adapter/state.h"
#include "plugin/plugin.h"

#include <stdlib.h>

#define NEEDS_HOOKS "needs the plugin's hooks: preload it, or link it in"

static bool is_head(dc_layer_type type) {
    return type == DC_LAYER_YOLO || type == DC_LAYER_REGION || type == DC_LAYER_SOFTMAX;
}

/* `nightmare` cuts a network short and resizes what is left, and does not hand its layers that network. */
static int resized_layers(const dc_host_layer *layers, int count) {
    for (int i = 1; i < count; i++) {
        const dc_host_layer *l = &layers[i];
        if (l->type == DC_LAYER_ROUTE || l->type == DC_LAYER_SHORTCUT) {
            for (int k = 0; l->input_sizes && k < l->n; k++)
                if (l->input_sizes[k] != layers[l->input_layers[k]].outputs) return i;
        }
        bool has_other_size = l->type == DC_LAYER_ROUTE || l->type == DC_LAYER_SCALE_CHANNELS ||
                              l->type == DC_LAYER_IMPLICIT || l[-1].antialiasing;
        if (!has_other_size && l->inputs != l[-1].outputs) return i;
    }
    return count;
}

/* Returns whether the caller gave its network. */
static bool read_network(dc_adapter *adapter, const dc_host_call *call) {
    dc_host_network *network = &adapter->network;
    dc_host_read_network(call->network, network);
    bool given = network->layers != NULL;
    if (!given) *network = adapter->attached;
    if (network->n > adapter->count) dc_fatal("a network cannot gain layers once the plugin has taken it over");
    for (int i = 0; i < network->n; i++) dc_host_read_layer(dc_host_layer_at(network->layers, i), &adapter->mirrors[i]);
    if (!given) network->n = resized_layers(adapter->mirrors, network->n);
    return given;
}

/* A program may lower the batch of a layer that it runs alone. A recurrent layer's is that of one time step. */
static int batch_of(const dc_adapter *adapter, const dc_description *layers) {
    int batch = 0;
    for (int i = 0; i < adapter->network.n; i++)
        if (!layers[i].foreign && (!batch || adapter->mirrors[i].batch < batch)) batch = adapter->mirrors[i].batch;
    return batch ? batch : adapter->network.batch;
}

static void choose_heads(const dc_adapter *adapter, dc_description *layers, int count) {
    layers[count - 1].visible = true;
    for (int i = 0; i < count; i++) {
        const dc_host_layer *l = &adapter->mirrors[i];
        if (l->truth) layers[i].visible = true;
        if (l->embedding_output && l->embedding_layer_id >= 0) layers[l->embedding_layer_id].visible = true;
        if (!layers[i].foreign && !is_head(l->type)) continue;
        layers[i].visible = true;
        for (int edge = 0; edge < dc_edge_count(&layers[i]); edge++) {
            int source = dc_edge(&layers[i], i, edge);
            if (source >= 0) layers[source].visible = true;
        }
    }
    for (int i = count - 1; i > 0; i--)
        if (dc_borrows_buffers(layers[i].type)) layers[i - 1].visible |= layers[i].visible;
    for (int i = 1; i < count; i++)
        if (dc_borrows_buffers(layers[i].type)) layers[i].visible = layers[i - 1].visible;
}

/* Stock's CPU path never lifts a stopbackward=N. */
static void freeze(dc_adapter *adapter, dc_description *layers, uint64_t iteration) {
    dc_freeze_layers(layers, adapter->network.n, adapter->network.burn_in, iteration);
    for (int i = 0; i < adapter->network.n; i++) {
        dc_host_layer *l = &adapter->mirrors[i];
        adapter->layers[i].frozen = layers[i].frozen;
        if (l->stopbackward <= 1 || iteration <= (uint64_t)l->stopbackward) continue;
        l->stopbackward = 0;
        dc_host_write_layer(dc_host_layer_at(adapter->network.layers, i), l);
    }
}

/* Without our hooks, stock sizes a blur's readers, and resizes an antialiased layer, as if there were no blur. */
static void require_sizes(const dc_adapter *adapter, const dc_description *layers, int index) {
    const dc_host_layer *l = &adapter->mirrors[index];
    for (int k = 0; l->input_sizes && k < l->n; k++) {
        const dc_description *source = &layers[l->input_layers[k]];
        if (source->window.antialiasing && (size_t)l->input_sizes[k] != dc_shape_floats(source->shape))
            dc_fatal("layer %d reads an antialiased layer, which " NEEDS_HOOKS, index);
    }
    if (layers[index].batch_norm.present && !l->scales)
        dc_fatal("layer %d has batch norm, but shares weights that have none", index);
    if (!l->antialiasing) return;
    dc_host_layer blur;
    dc_host_read_layer(l->input_layer, &blur);
    bool before_blur = l->out_w == blur.w && l->out_h == blur.h;
    bool after_blur = l->out_w == blur.out_w && l->out_h == blur.out_h;
    if (!before_blur && !after_blur) dc_fatal("layer %d: resizing an antialiased layer " NEEDS_HOOKS, index);
}

static void make_plan(dc_adapter *adapter, dc_planned *planned) {
    dc_graph_plan_destroy(planned->plan);
    planned->plan = NULL;
    for (int i = 0; i < planned->graph.count; i++) require_sizes(adapter, planned->layers, i);
    dc_advise_buffers(adapter, planned);
    dc_refusal refusal;
    dc_status status = dc_graph_plan_create(&planned->graph, &refusal, &planned->plan);
    if (status == DC_NO_MEMORY) dc_require(status, refusal.layer < 0 ? 0 : refusal.layer);
    if (status != DC_OK && refusal.layer < 0) dc_fatal("%s", refusal.reason);
    if (status != DC_OK) dc_fatal("layer %d: %s", refusal.layer, refusal.reason);
}

/* The images seen include this batch's. */
static uint64_t iteration_of(const dc_host_network *network) {
    uint64_t images = (uint64_t)network->batch * (uint64_t)network->subdivisions;
    return images ? (*network->seen + images - 1) / images : 0;
}

bool dc_prepare_pass(dc_adapter *adapter, const dc_host_call *call, dc_pass_mode mode) {
    bool given = read_network(adapter, call);
    const dc_host_network *network = &adapter->network;
    dc_planned *planned = &adapter->modes[mode];
    if (!planned->layers) planned->layers = dc_reallocate(NULL, (size_t)adapter->count * sizeof *planned->layers, 0);
    adapter->mode = mode;

    dc_describe_network(network, adapter->mirrors, mode == DC_TRAINING, planned->layers);
    if (mode != DC_INFERRING) freeze(adapter, planned->layers, iteration_of(network));
    planned->all_visible = !adapter->heads_only || !given || mode == DC_DIFFERENTIATING;
    for (int i = 0; i < network->n; i++) planned->layers[i].visible = planned->all_visible;
    if (!planned->all_visible) choose_heads(adapter, planned->layers, network->n);

    planned->graph = (dc_graph){.layers = planned->layers,
                                .count = network->n,
                                .input = dc_input_shape(&adapter->mirrors[0]),
                                .batch = batch_of(adapter, planned->layers),
                                .training = mode == DC_TRAINING,
                                .backward = mode != DC_INFERRING,
                                .weights_may_change = true};
    /* A program may name the input's delta only for the backward pass, which costs nothing to allow in its buffers. */
    planned->graph.input_gradient = planned->graph.backward && (planned->all_visible || call->input_delta);
    dc_bind_buffers(adapter, planned);

    bool fits = planned->plan && dc_graph_plan_fits(planned->plan, &planned->graph);
    if (!fits) make_plan(adapter, planned);
    return !fits;
}
