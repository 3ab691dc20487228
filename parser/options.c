/* Rules for the rarer options of single layers, and for what Darknet's own code gets wrong. */
#include "model.h"

#include <string.h>

static const dc_node *referenced(const dc_node *node, const char *key, dc_layer_type wanted) {
    if (!dc_layer_has(&node->layer, key)) return NULL;
    const dc_node *target = dc_resolve(node, key, dc_int(node, key));
    if (!target || target->layer.type == wanted) return target;
    if (target->layer.type != DC_LAYER_UNKNOWN)
        dc_complain(node, key, DC_CODE_LAYER_REFERENCE,
                    "%s must name a [%s] layer, but layer %d (line %d) is [%s], so Darknet fails", key,
                    dc_sections[wanted].name, target->layer.index, target->layer.line, target->section->name);
    return NULL;
}

static const char *describe_kernel(const dc_node *node) {
    return dc_text(node, "filters=%d, size=%d and groups=%d on %d channels", node->out.channels,
                   node->layer.window.size, node->layer.window.groups, node->in.channels);
}

static void check_sharing(dc_node *node) {
    const dc_node *owner = referenced(node, "share_index", DC_LAYER_CONVOLUTIONAL);
    if (!owner) return;
    node->layer.shares = owner->layer.shares >= 0 ? owner->layer.shares : owner->layer.index;
    if (node->unknown || node->doubt || owner->unknown || owner->doubt || !dc_trusted(&node->in, DC_SETS_CHANNELS) ||
        !dc_trusted(&owner->in, DC_SETS_CHANNELS))
        return;
    if (strcmp(describe_kernel(node), describe_kernel(owner)) != 0)
        dc_complain(node, "share_index", DC_CODE_SHAPE_MISMATCH,
                    "this layer has %s, but layer %d (line %d) has %s, so Darknet refuses to share its weights",
                    describe_kernel(node), owner->layer.index, owner->layer.line, describe_kernel(owner));
    else if (node->layer.batch_normalize && !owner->layer.batch_normalize)
        dc_complain(node, "share_index", DC_CODE_SHAPE_MISMATCH,
                    "layer %d (line %d) has no batch norm to share, so Darknet crashes; give both layers the same "
                    "batch_normalize",
                    owner->layer.index, owner->layer.line);
}

static void check_convolution(dc_node *node) {
    static const char *const ties[] = {"sway", "rotate", "stretch", "stretch_sway"};
    check_sharing(node);
    for (int i = 0, seen = 0; i < DC_COUNT(ties); i++) {
        if (!dc_int(node, ties[i]) || (!seen++ && (node->layer.window.size > 1 || !dc_sure(node, "size")))) continue;
        dc_complain(node, ties[i], DC_CODE_BAD_VALUE,
                    "Darknet refuses this: a layer takes only one of sway, rotate, stretch and stretch_sway, and only "
                    "with a size above 1");
        break;
    }
    if (dc_int(node, "xnor") && dc_int(node, "groups") > 1)
        dc_complain(node, "groups", DC_CODE_UNUSED_KEY, "Darknet ignores groups where xnor=1");
}

static void check_shortcut_weights(const dc_node *node) {
    bool weighted = strcmp(dc_layer_string(&node->layer, "weights_type"), "none") != 0;
    bool normalised = strcmp(dc_layer_string(&node->layer, "weights_normalization"), "none") != 0;
    if (weighted && !normalised && node->network->options.host == DC_HOST_ALEXEYAB &&
        dc_sure(node, "weights_normalization"))
        dc_complain(node, "weights_type", DC_CODE_MISSING_KEY,
                    "Darknet refuses weights_type without weights_normalization=relu or weights_normalization=softmax");
}

/* Darknet's activate() lacks these, and only some layers make up for it. */
static bool computes_zero(const dc_layer *layer, dc_host host) {
    const char *name = layer->activation;
    if (!name) return false;
    if (strcmp(name, "relu6") == 0) return host == DC_HOST_ALEXEYAB;
    if (layer->type == DC_LAYER_CONVOLUTIONAL || layer->type == DC_LAYER_CRNN || layer->type == DC_LAYER_CONV_LSTM)
        return false;
    if (strcmp(name, "swish") == 0 || strcmp(name, "mish") == 0) return layer->type != DC_LAYER_SHORTCUT;
    return strcmp(name, "hard_mish") == 0 || strstr(name, "normalize_channels");
}

/* Returns whether the host refuses it. */
static bool check_product_activation(const dc_node *node) {
    bool product = node->layer.type == DC_LAYER_SAM || node->layer.type == DC_LAYER_SCALE_CHANNELS;
    if (!product || node->network->options.host != DC_HOST_HANK_AI ||
        !dc_is_listed("swish mish", node->layer.activation))
        return false;
    dc_complain(node, "activation", DC_CODE_BAD_VALUE, "%s refuses activation=%s in [%s]",
                node->network->source.host->title, node->layer.activation, node->section->name);
    return true;
}

/* Darknet averages the outputs of the layers that have a width and a height, for a line of its log. */
static bool counts_as_image(const dc_node *node) {
    dc_layer_type type = node->layer.type;
    bool flattens =
        type == DC_LAYER_CONNECTED || type == DC_LAYER_COST || (type >= DC_LAYER_RNN && type <= DC_LAYER_LSTM);
    return !flattens && node->in.extent[DC_ROWS] > 1 && node->in.extent[DC_COLUMNS] > 1;
}

void dc_check_options(dc_network *network) {
    bool any_image = false, zero_reported = false;
    for (dc_node *node = network->nodes; node < network->nodes + network->size; node++) {
        if (node->layer.type == DC_LAYER_CONVOLUTIONAL) check_convolution(node);
        if (node->layer.type == DC_LAYER_SHORTCUT) check_shortcut_weights(node);
        referenced(node, "embedding_layer", DC_LAYER_CONVOLUTIONAL);
        referenced(node, "yolo_layer", DC_LAYER_YOLO);
        any_image |= counts_as_image(node);
        if (check_product_activation(node)) continue;
        if (zero_reported || !computes_zero(&node->layer, network->options.host)) continue;
        dc_complain(node, "activation", DC_CODE_DARKNET_FAULT,
                    "without darkconv's plugin, Darknet's CPU code gives 0 for activation=%s in [%s]",
                    node->layer.activation, node->section->name);
        zero_reported = true;
    }
    dc_host host = network->options.host;
    if (!any_image && network->size && !network->source.counts[DC_ERROR] && host != DC_HOST_PJREDDIE)
        dc_complain(&network->nodes[-1], NULL, DC_CODE_DARKNET_FAULT | (host == DC_HOST_HANK_AI ? DC_CRASHES : 0),
                    "no layer takes an image wider and higher than 1, which makes %s divide by zero as it loads; "
                    "pjreddie's runs it",
                    network->source.host->title);
}
