/* Copies between a host's structs and adapter/mirror.h. One file of each host includes this, after its Darknet's
 * header and the types `layer` and `network`, and defines adjust_layer(). Valid C and C++. */
#ifndef DC_PLUGIN_STRUCTS_H
#define DC_PLUGIN_STRUCTS_H

#include "darknet_fields.h"
#include "plugin/adapter/adapter.h"

#include <string.h>

/* A field that no Darknet uses. */
#ifdef DC_HAS_reset_layer_unused
#define DC_ADAPTED(l) ((l)->reset_layer_unused)
#else
#define DC_ADAPTED(l) ((l)->reset_layer)
#endif

#ifndef DC_TYPE_NAMED
#define DC_TYPE_NAMED(name) name
#endif

/* Says where this host differs from AlexeyAB's latest, other than by the fields that it lacks. */
static void adjust_layer(const layer *l, dc_host_layer *out);

#define DC_COPY(field) out->field = (__typeof__(out->field))from->field;
/* clang-format off */
#define DC_MAP(name) case name: return DC_DARKNET_##name;
#define DC_MAP_TYPE(name) case DC_TYPE_NAMED(name): return DC_DARKNET_##name;
/* clang-format on */

static int type_of(const layer *l) {
    switch (l->type) {
        DC_KNOWN_TYPES(DC_MAP_TYPE)
    default: return DC_LAYER_UNKNOWN;
    }
}

static int activation_of(const layer *l) {
    switch (l->activation) {
        DC_KNOWN_ACTIVATIONS(DC_MAP) /* NOLINT(bugprone-branch-clone): two names for leaky */
    default: return DC_LINEAR;
    }
}

#ifdef DC_HAS_iou_thresh_kind
static int box_loss_of(IOU_LOSS kind) {
    switch (kind) {
        DC_KNOWN_BOX_LOSSES(DC_MAP)
    default: return DC_BOX_MSE;
    }
}

static dc_weighting weighting_of(WEIGHTS_NORMALIZATION_T kind) {
    if (kind == NO_NORMALIZATION) return DC_WEIGHTS_PLAIN;
    return kind == RELU_NORMALIZATION ? DC_WEIGHTS_RELU : DC_WEIGHTS_SOFTMAX;
}
#endif

/* NOLINTBEGIN(misc-definitions-in-headers): one file of a plugin includes this */
void dc_host_read_layer(const void *host_layer, dc_host_layer *out) {
    const layer *from = (const layer *)host_layer;
    memset(out, 0, sizeof *out);
    out->stride_x = out->stride_y = from->stride;
    out->dilation = 1;
    out->scale_x_y = 1;
    DC_LAYER_FIELDS(DC_COPY)

    out->type = (dc_layer_type)type_of(from);
    int activation = activation_of(from);
    if (activation < DC_ACTIVATION_COUNT)
        out->activation = (dc_activation)activation;
    else
        out->channel_norm = (dc_channel_norm)(activation - DC_ACTIVATION_COUNT);
    out->batch_norm.rolling_rate = out->type == DC_LAYER_CONNECTED ? 0.05F : 0.1F;
    out->batch_norm.epsilon = 1e-5F;
#ifdef DC_HAS_iou_thresh_kind
    out->iou_loss = (dc_box_loss)box_loss_of(from->iou_loss);
    out->iou_thresh_kind = (dc_box_loss)box_loss_of(from->iou_thresh_kind);
#endif
#if defined(DC_HAS_weights_normalization)
    out->weighting = weighting_of(from->weights_normalization);
#elif defined(DC_HAS_weights_normalizion) /* as it was spelt until May 2020 */
    out->weighting = weighting_of(from->weights_normalizion);
#endif
    adjust_layer(from, out);
}

void dc_host_read_recurrent(const void *host_layer, dc_host_recurrent *out) {
    const layer *from = (const layer *)host_layer;
    memset(out, 0, sizeof *out);
    DC_RECURRENT_FIELDS(DC_COPY)
}

void dc_host_read_network(const void *host_network, dc_host_network *out) {
    const network *from = (const network *)host_network;
    memset(out, 0, sizeof *out);
    DC_NETWORK_FIELDS(DC_COPY)
}

void dc_host_write_layer(void *host_layer, const dc_host_layer *from) {
    layer *out = (layer *)host_layer;
    DC_COPY(delta)
#ifdef DC_HAS_train /* The rest mends what only the forks have. */
    DC_COPY(train)
    DC_COPY(stopbackward)
    DC_COPY(x)
    DC_COPY(x_norm)
    DC_COPY(activation_input)
    DC_COPY(size)
    DC_COPY(stride_x)
    DC_COPY(stride_y)
    DC_COPY(pad)
#endif
}

void *dc_host_layer_at(void *layers, int index) { return (layer *)layers + index; }

dc_adapted_layer *dc_host_adapted(const void *host_layer) {
    return (dc_adapted_layer *)DC_ADAPTED((const layer *)host_layer);
}

void dc_host_set_adapted(void *host_layer, dc_adapted_layer *adapted) {
    DC_ADAPTED((layer *)host_layer) = (layer *)adapted;
}
/* NOLINTEND(misc-definitions-in-headers) */

#endif
