/* Makes and frees a network's state, and takes over its layers. */
#include "plugin/adapter/describe.h"
#include "plugin/adapter/recurrent.h"
#include "plugin/adapter/state.h"
#include "plugin/files.h"
#include "plugin/plugin.h"

#include <stdlib.h>

static dc_adapter *adapter_of(const dc_host_network *network) {
    const dc_adapted_layer *first = network->n > 0 ? dc_host_adapted(network->layers) : NULL;
    return first ? first->adapter : NULL;
}

static dc_adapter *create(const dc_host_network *network) {
    dc_adapter *adapter = dc_need(calloc(1, sizeof *adapter));
    adapter->count = adapter->unreleased = network->n;
    adapter->layers = dc_need(calloc((size_t)network->n, sizeof *adapter->layers));
    adapter->mirrors = dc_need(calloc((size_t)network->n, sizeof *adapter->mirrors));
    adapter->cfg = dc_take_cfg();
    adapter->attached = adapter->network = *network;
    adapter->heads_only = dc_setting_is("DARKCONV_OUTPUTS", "heads");
    for (int i = 0; i < network->n; i++) {
        void *layer = dc_host_layer_at(network->layers, i);
        adapter->layers[i] = (dc_adapted_layer){.adapter = adapter, .index = i};
        dc_host_read_layer(layer, &adapter->mirrors[i]);
        dc_host_set_adapted(layer, &adapter->layers[i]);
    }
    return adapter;
}

static void announce(const dc_adapter *adapter) {
    int total = 0, ours = 0;
    for (const dc_host_layer *l = adapter->mirrors; l < adapter->mirrors + adapter->count; l++) {
        if (l->type != DC_LAYER_CONVOLUTIONAL) continue;
        total++;
        ours += dc_engine_runs(l);
        if (!dc_engine_runs(l)) dc_notice(DC_BINARY_NOTICE);
        if (l->coordconv || l->deform || l->reverse != 0)
            dc_notice("coordconv, reverse, sway, rotate and stretch do nothing on the CPU, as in stock Darknet");
    }
    dc_announce(ours, total);
}

static void take_over(dc_adapted_layer *adapted) {
    void *layer = dc_host_layer_at(adapted->adapter->attached.layers, adapted->index);
    dc_host_layer *l = &adapted->adapter->mirrors[adapted->index];
    adapted->recurrent = dc_recurrent_create(layer, l, adapted->index);
    adapted->stock = dc_host_take_over(layer, dc_engine_runs(l) || adapted->recurrent);

    /* Stock clears a layer's delta, and updates it, only if `train` is set, and forgets to set it for most types. */
    if (l->delta && !dc_borrows_buffers(l->type) && !l->onlyforward && l->stopbackward != 1) l->train = 1;
    /* Stock resizes a pool over channels as if it had a window, so give it one that keeps the size. */
    if (l->maxpool_depth) {
        l->size = l->stride_x = l->stride_y = 1;
        l->pad = 0;
    }
    dc_host_write_layer(layer, l);
}

void dc_adapter_attach(const void *host_network) {
    dc_host_network network;
    dc_host_read_network(host_network, &network);
    if (network.n < 1 || adapter_of(&network)) return; /* The program may have wrapped our passes by now. */
    dc_adapter *adapter = create(&network);
    if (adapter->mirrors[0].output_gpu) return;
    announce(adapter);
    for (int i = 0; i < network.n; i++) take_over(&adapter->layers[i]);
}

/* Darknet often leaves a network's last layers unfreed, so whatever is large goes with the first one. */
static void free_memory(dc_adapter *adapter) {
    for (dc_planned *planned = adapter->modes; planned < adapter->modes + DC_PASS_MODES; planned++) {
        dc_graph_plan_destroy(planned->plan);
        free(planned->layers);
    }
    for (int i = 0; i < adapter->count; i++) {
        free(adapter->layers[i].spare_delta.values);
        dc_recurrent_destroy(adapter->layers[i].recurrent);
    }
    free(adapter->stock_delta.values);
    free(adapter->mirrors);
    free(adapter->cfg);
}

static void release(void *layer) {
    dc_adapted_layer *adapted = dc_host_adapted(layer);
    if (!adapted) return;
    dc_host_set_adapted(layer, NULL);
    dc_adapter *adapter = adapted->adapter;
    if (adapter->unreleased == adapter->count) free_memory(adapter);
    if (--adapter->unreleased > 0) return;
    free(adapter->layers);
    free(adapter);
}

void dc_adapter_release_layer(void *layer) {
    if (!dc_host_adapted(layer)) return;
    dc_host_layer l;
    dc_host_read_layer(layer, &l);
    /* Stock frees Adam's moments for the weights alone. */
    float *moments[] = {l.bias_m, l.bias_v, l.scale_m, l.scale_v};
    for (size_t i = 0; !l.output_gpu && i < sizeof moments / sizeof *moments; i++) free(moments[i]);
    release(layer);
}

void dc_adapter_detach(const void *host_network) {
    dc_host_network network;
    dc_host_read_network(host_network, &network);
    const dc_adapter *adapter = adapter_of(&network);
    for (int i = adapter ? adapter->count - 1 : -1; i >= 0; i--) release(dc_host_layer_at(network.layers, i));
}

const dc_cfg_source *dc_cfg_of(const void *host_network) {
    dc_host_network network;
    dc_host_read_network(host_network, &network);
    const dc_adapter *adapter = adapter_of(&network);
    return adapter ? adapter->cfg : NULL;
}
