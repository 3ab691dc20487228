#include "torch/graph.h"

#include <darkconv/torch.h>

#include <stdlib.h>

bool dc_is_output_head(const dc_layer *layer) {
    dc_layer_type type = layer->type;
    return type == DC_LAYER_YOLO || type == DC_LAYER_GAUSSIAN_YOLO || type == DC_LAYER_REGION ||
           type == DC_LAYER_DETECTION || type == DC_LAYER_SOFTMAX;
}

bool dc_is_loss(const dc_layer *layer) { return layer->type == DC_LAYER_COST || layer->type == DC_LAYER_CONTRASTIVE; }

bool dc_takes_previous(const dc_layer *layer) {
    return layer->type != DC_LAYER_ROUTE && layer->type != DC_LAYER_IMPLICIT;
}

static const dc_use RETURNED = {.read = true, .kept = true, .returned = true};

/* A network that does not end in a head gives its last values too, unless they only serve a contrastive loss. */
static void return_tail(const dc_network *network, bool has_heads, dc_use *uses) {
    int last = dc_network_size(network) - 1;
    if (has_heads && dc_network_layer(network, last)->type == DC_LAYER_CONTRASTIVE) return;
    while (dc_is_loss(dc_network_layer(network, last))) last--;
    if (!dc_is_output_head(dc_network_layer(network, last))) uses[last + 1] = RETURNED;
}

dc_use *dc_find_uses(const dc_network *network) {
    int size = dc_network_size(network);
    dc_use *uses = calloc((size_t)size + 1, sizeof *uses);
    if (!uses) return NULL;
    bool has_heads = false;
    for (int i = 0; i < size; i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        if (dc_is_loss(layer)) continue;
        uses[i].read |= dc_takes_previous(layer);
        if (dc_is_output_head(layer)) uses[i] = RETURNED;
        has_heads |= dc_is_output_head(layer);
        for (int k = 0; k < layer->source_count; k++) {
            dc_use *source = &uses[layer->sources[k] + 1];
            source->read = true;
            source->kept |= layer->sources[k] != i - 1;
        }
        if (layer->type == DC_LAYER_IMPLICIT) uses[0].kept = true; /* for its batch size */
    }
    return_tail(network, has_heads, uses);
    return uses;
}

/* These change how Darknet trains a layer, not what the trained layer computes. */
static void warn_of_training_keys(const dc_layer *layer, dc_diagnostics *diagnostics) {
    static const char *const keys[] = {
        "stopbackward", "onlyforward", "dont_update", "burnin_update", "train_only_bn", "assisted_excitation",
        "dropblock",    "cbn",         "grad_centr",  "sway",          "rotate",        "stretch",
        "stretch_sway", "clip"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (dc_layer_has(layer, keys[i]) && dc_layer_float(layer, keys[i]) != 0)
            dc_layer_report(layer, keys[i], diagnostics, DC_WARNING, "torch-training",
                            "%s only affects training, and the exported model trains without it", keys[i]);
}

static bool check_layer(const dc_network *network, const dc_layer *layer, bool read, dc_diagnostics *diagnostics) {
    dc_torch_layer mapped;
    dc_torch_map(network, layer->index, &mapped);
    const char *reason = mapped.refusal, *key = mapped.refused_key;
    if (reason && dc_is_output_head(layer) && !read) {
        dc_layer_report(layer, key, diagnostics, DC_WARNING, "torch-raw-head",
                        "the model returns this head's raw input, but cannot decode it: %s", reason);
        return true;
    }
    bool ends = dc_is_loss(layer) || dc_is_output_head(layer);
    if (!reason && read && ends && layer->type != DC_LAYER_YOLO && layer->type != DC_LAYER_SOFTMAX)
        reason = "a later layer reads its output, which is only translated for [yolo] and [softmax]";
    for (int i = 0; !reason && i < layer->tensor_count; i++) {
        if (layer->tensors[i].load_offset >= 0) continue;
        key = dc_layer_int(layer, "dontload") ? "dontload" : "dontloadscales";
        reason = "with this key Darknet saves weights in one layout and loads them in another; remove it";
    }
    if (reason)
        dc_layer_report(layer, key, diagnostics, DC_ERROR, "torch-unsupported",
                        "layer %d has no exact PyTorch equivalent: %s", layer->index, reason);
    return !reason;
}

dc_status dc_check_translation(const dc_network *network, const dc_use *uses, dc_diagnostics *diagnostics) {
    dc_status status = DC_OK;
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        if (!check_layer(network, layer, uses[i + 1].read, diagnostics)) status = DC_INVALID;
        warn_of_training_keys(layer, diagnostics);
    }
    return status;
}
