/* The plugin for AlexeyAB's Darknet: what its parts know of each other. */
#ifndef DC_PLUGIN_ALEXEYAB_HOST_H
#define DC_PLUGIN_ALEXEYAB_HOST_H

#include "plugin/plugin.h"

#include <darkconv/block.h>
#include <darknet.h>

/* dc_darknet_attach() under a name that a second, preloaded copy of the plugin cannot take over. */
void dc_attach(network *net);

/* Each part's entry, called in this order once per network, after the convolutions are ours: when the parser has
 * finished every layer, or from dc_darknet_attach(). Change the layers; `net` itself may be a copy, whose workspace is
 * not allocated yet. A program that calls dc_darknet_attach() may have no hooks in force. */
void dc_recurrent_attach(network *net);
void dc_layers_attach(network *net);
void dc_gpu_attach(network *net);

/* The index of the layer that this thread's parser is making, or -1. */
int dc_layer_being_parsed(void);

/* A convolution adds to state.delta. With this flag, kept in a field that it has no other use for, it overwrites. */
#define DC_CONV_OVERWRITES(l) ((l)->noadjust)

/* A delta that the first backward pass to reach it will overwrite starts with this: a quiet NaN with a payload that
 * arithmetic never makes. layers/deltas.h says who sets it. */
static const uint32_t DC_UNWRITTEN = 0x7fdc0deaU;
static inline void dc_delta_mark_unwritten(float *delta) { memcpy(delta, &DC_UNWRITTEN, sizeof DC_UNWRITTEN); }
static inline bool dc_delta_is_unwritten(const float *delta) {
    uint32_t bits;
    memcpy(&bits, delta, sizeof bits);
    return bits == DC_UNWRITTEN;
}

static inline size_t dc_all_inputs(const layer *l) { return (size_t)l->batch * (size_t)l->inputs; }
static inline size_t dc_all_outputs(const layer *l) { return (size_t)l->batch * (size_t)l->outputs; }

/* The layer that owns this one's buffers: a dropout or an empty layer borrows those of the layer before it. */
static inline int dc_owner_of(const network *net, int index) {
    while (index > 0 && (net->layers[index].type == DROPOUT || net->layers[index].type == EMPTY)) index--;
    return index;
}

/* The layers whose outputs a layer reads: the one before it, except for a route, and then those that it names. */
static inline int dc_input_count(const layer *l) {
    if (l->type == SAM || l->type == SCALE_CHANNELS) return 2;
    return l->type == ROUTE ? l->n : l->type == SHORTCUT ? 1 + l->n : 1;
}

/* The index of one of those; -1 is the network's input. */
static inline int dc_nth_input(const network *net, int index, int n) {
    const layer *l = &net->layers[index];
    if (l->type == ROUTE) return l->input_layers[n];
    return n == 0 ? index - 1 : l->type == SHORTCUT ? l->input_layers[n - 1] : l->index;
}

/* Whether this is a convolution whose CPU passes are ours. The others are stock's, which overwrite state.delta. */
static inline bool dc_conv_is_ours(const layer *l) { return l->type == CONVOLUTIONAL && !l->binary && !l->xnor; }

/* Whether Darknet runs this layer on a GPU: a CUDA build that was not told -nogpu. */
static inline bool dc_host_on_gpu(const layer *l) { return l->output_gpu != NULL; }

/* False for normalize_channels*, which are not element-wise. */
bool dc_host_activation(ACTIVATION activation, dc_activation *out);

#endif
