#include "engine/api/describe.h"

#include "layers/class_weights.h"

#include <stdlib.h>
#include <string.h>

enum { FLOATS_PER_BOX = 6 };

bool dc_predicts(dc_layer_type type) {
    return type == DC_LAYER_YOLO || type == DC_LAYER_GAUSSIAN_YOLO || type == DC_LAYER_REGION ||
           type == DC_LAYER_DETECTION || type == DC_LAYER_SOFTMAX;
}

static bool learns_boxes(dc_layer_type type) {
    return type == DC_LAYER_YOLO || type == DC_LAYER_GAUSSIAN_YOLO || type == DC_LAYER_REGION;
}

/* Any other [softmax] is an ordinary layer. */
static bool ends_in_loss(const dc_network *network, const dc_layer *softmax) {
    const dc_layer *next = dc_network_layer(network, softmax->index + 1);
    return !next || next->type == DC_LAYER_COST;
}

/* How many floats of truth a layer reads for each image. */
static size_t truth_floats_of(const dc_network *network, const dc_layer *layer) {
    if (!dc_has_cost(layer->type) || (layer->type == DC_LAYER_SOFTMAX && !ends_in_loss(network, layer))) return 0;
    if (learns_boxes(layer->type)) return (size_t)fmax(dc_layer_int(layer, "max"), 1) * FLOATS_PER_BOX;
    return (size_t)layer->output.c * (size_t)layer->output.h * (size_t)layer->output.w;
}

size_t dc_truth_floats(const dc_network *network) {
    size_t most = 0;
    for (int i = 0; i < dc_network_size(network); i++) {
        size_t floats = truth_floats_of(network, dc_network_layer(network, i));
        if (floats > most) most = floats;
    }
    return most;
}

static bool refuse(const dc_layer *layer, const char *key, const char *reason, dc_diagnostics *diagnostics) {
    dc_layer_report(layer, key, diagnostics, DC_ERROR, "unsupported",
                    "the engine does not run layer %d: %s; use Darknet with the plugin", layer->index, reason);
    return false;
}

/* Darknet reads the owner's arrays by the sharing layer's own sizes. */
static bool fits_owner(const dc_layer *layer, const dc_layer *owner) {
    return layer->output.c == owner->output.c && layer->window.size == owner->window.size &&
           layer->input.c / layer->window.groups == owner->input.c / owner->window.groups &&
           (owner->batch_normalize || !layer->batch_normalize);
}

static bool is_supported(const dc_network *network, const dc_layer *layer, dc_diagnostics *diagnostics) {
    switch (layer->type) {
    case DC_LAYER_RNN:
    case DC_LAYER_GRU:
    case DC_LAYER_LSTM:
    case DC_LAYER_CRNN:
    case DC_LAYER_CONV_LSTM:
    case DC_LAYER_HISTORY: return refuse(layer, NULL, "it is recurrent", diagnostics);
    case DC_LAYER_UNKNOWN: return refuse(layer, NULL, "its section is unknown", diagnostics);
    case DC_LAYER_BATCHNORM:
        if (strcmp(layer->tensors[0].name, "biases") == 0) return true;
        return refuse(layer, NULL, "it was read for a Darknet whose [batchnorm] has no biases", diagnostics);
    default: break;
    }
    if (dc_layer_int(layer, "xnor")) return refuse(layer, "xnor", "it has one-bit weights and inputs", diagnostics);
    if (dc_layer_int(layer, "binary")) return refuse(layer, "binary", "it has one-bit weights", diagnostics);
    if (dc_layer_has(layer, "tree")) return refuse(layer, "tree", "it has a hierarchy of classes", diagnostics);
    if (layer->shares >= 0 && !fits_owner(layer, dc_network_layer(network, layer->shares))) {
        dc_layer_report(layer, "share_index", diagnostics, DC_ERROR, "unsupported",
                        "layer %d shares the weights of layer %d, which have another shape or no batch norm",
                        layer->index, layer->shares);
        return false;
    }
    return true;
}

/* All the losses read the same truth: boxes, or else one target for each output. */
static dc_status check_losses(const dc_network *network, dc_diagnostics *diagnostics) {
    const dc_layer *first = NULL, *layer = NULL;
    for (int i = 0; i < dc_network_size(network); i++) {
        layer = dc_network_layer(network, i);
        size_t floats = truth_floats_of(network, layer);
        if (floats == 0) continue;
        if (!first) first = layer;
        if (learns_boxes(first->type) == learns_boxes(layer->type) &&
            (learns_boxes(layer->type) || floats == truth_floats_of(network, first)))
            continue;
        dc_layer_report(layer, NULL, diagnostics, DC_ERROR, "unsupported",
                        "this loss needs another truth than the one at line %d, and a network has only one",
                        first->line);
        return DC_UNSUPPORTED;
    }
    if (first) return DC_OK;
    dc_layer_report(layer, NULL, diagnostics, DC_ERROR, "unsupported",
                    "the network has no loss to train on; end it with [yolo], [region], [softmax] or [cost]");
    return DC_UNSUPPORTED;
}

dc_status dc_check_trainable(const dc_network *network, dc_diagnostics *diagnostics) {
    static const char *const keys[] = {"adversarial_lr", "contrastive", "equidistant_point",
                                       "badlabels_rejection_percentage", "num_sigmas_reject_badlabels"};
    const dc_layer *net = dc_network_layer(network, -1);
    dc_status status = DC_OK;
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        if (dc_layer_float(net, keys[i]) == 0) continue;
        dc_layer_report(net, keys[i], diagnostics, DC_ERROR, "unsupported",
                        "the engine does not train with %s; remove it, or train with the Darknet plugin", keys[i]);
        status = DC_UNSUPPORTED;
    }
    return status == DC_OK ? check_losses(network, diagnostics) : status;
}

static float float_key(const dc_layer *layer, const char *key) { return (float)dc_layer_float(layer, key); }

/* The place of a name in a list that ends with null; 0 if it is not there. */
static int index_of(const char *name, const char *const *names) {
    for (int i = 0; name && names[i]; i++)
        if (strcmp(name, names[i]) == 0) return i;
    return 0;
}

static dc_box_loss box_loss_key(const dc_layer *layer, const char *key) {
    static const char *const names[] = {[DC_BOX_MSE] = "mse",   [DC_BOX_IOU] = "iou",   [DC_BOX_GIOU] = "giou",
                                        [DC_BOX_DIOU] = "diou", [DC_BOX_CIOU] = "ciou", NULL};
    return (dc_box_loss)index_of(dc_layer_string(layer, key), names);
}

/* Darknet takes 0.5 for each value that the cfg leaves out. */
static float *copy_anchors(const dc_layer *layer) {
    const double *listed;
    size_t listed_count = (size_t)dc_layer_list(layer, "anchors", &listed);
    size_t count = 2 * (size_t)dc_layer_int(layer, "num");
    float *anchors = calloc(count + 1, sizeof *anchors);
    for (size_t i = 0; anchors && i < count; i++) anchors[i] = i < listed_count ? (float)listed[i] : 0.5F;
    return anchors;
}

static dc_status copy_mask(const dc_layer *layer, dc_diagnostics *diagnostics, dc_yolo_options *yolo) {
    const double *listed;
    int listed_count = dc_layer_list(layer, "mask", &listed);
    int count = listed_count ? listed_count : yolo->num;
    int *mask = calloc((size_t)count + 1, sizeof *mask);
    yolo->mask = mask;
    if (!mask) return DC_NO_MEMORY;
    for (int i = 0; i < count; i++) {
        mask[i] = listed_count ? (int)listed[i] : i;
        if (mask[i] >= 0 && mask[i] < yolo->num) continue;
        dc_layer_report(layer, "mask", diagnostics, DC_ERROR, "head-mask", "there is no anchor %d among num=%d",
                        mask[i], yolo->num);
        return DC_INVALID;
    }
    return DC_OK;
}

static dc_status weigh_classes(const dc_layer *layer, dc_diagnostics *diagnostics, dc_yolo_options *yolo) {
    const double *counters;
    int count = dc_layer_list(layer, "counters_per_class", &counters);
    if (count == 0) return DC_OK;
    if (count != yolo->classes) {
        dc_layer_report(layer, "counters_per_class", diagnostics, DC_ERROR, "bad-list",
                        "there are %d counters for %d classes", count, yolo->classes);
        return DC_INVALID;
    }
    float *weights = calloc((size_t)count, sizeof *weights);
    yolo->class_weights = weights;
    if (!weights) return DC_NO_MEMORY;
    dc_class_weights(counters, count, yolo->max_delta, weights);
    return DC_OK;
}

static dc_status describe_yolo(const dc_layer *layer, dc_diagnostics *diagnostics, dc_yolo_options *yolo) {
    yolo->classes = dc_layer_int(layer, "classes");
    yolo->num = dc_layer_int(layer, "num");
    yolo->max = dc_layer_int(layer, "max");
    yolo->scale_x_y = float_key(layer, "scale_x_y");
    yolo->iou_loss = box_loss_key(layer, "iou_loss");
    yolo->iou_thresh_kind = box_loss_key(layer, "iou_thresh_kind");
    yolo->ignore_thresh = float_key(layer, "ignore_thresh");
    yolo->truth_thresh = float_key(layer, "truth_thresh");
    yolo->iou_thresh = float_key(layer, "iou_thresh");
    yolo->iou_normalizer = float_key(layer, "iou_normalizer");
    yolo->obj_normalizer = float_key(layer, "obj_normalizer");
    yolo->cls_normalizer = float_key(layer, "cls_normalizer");
    yolo->label_smooth_eps = float_key(layer, "label_smooth_eps");
    yolo->max_delta = float_key(layer, "max_delta");
    yolo->new_coords = dc_layer_int(layer, "new_coords");
    yolo->objectness_smooth = dc_layer_int(layer, "objectness_smooth");
    yolo->focal_loss = dc_layer_int(layer, "focal_loss");
    yolo->show_details = dc_layer_int(layer, "show_details");
    yolo->has_map = dc_layer_has(layer, "map");
    yolo->anchors = copy_anchors(layer);
    if (!yolo->anchors) return DC_NO_MEMORY;
    dc_status status = copy_mask(layer, diagnostics, yolo);
    return status == DC_OK ? weigh_classes(layer, diagnostics, yolo) : status;
}

static dc_status describe_region(const dc_layer *layer, dc_region_options *region) {
    region->classes = dc_layer_int(layer, "classes");
    region->num = dc_layer_int(layer, "num");
    region->max = dc_layer_int(layer, "max");
    region->coords = dc_layer_int(layer, "coords");
    region->softmax = dc_layer_int(layer, "softmax");
    region->has_map = dc_layer_has(layer, "map");
    region->loss.thresh = float_key(layer, "thresh");
    region->loss.coord_scale = float_key(layer, "coord_scale");
    region->loss.object_scale = float_key(layer, "object_scale");
    region->loss.noobject_scale = float_key(layer, "noobject_scale");
    region->loss.class_scale = float_key(layer, "class_scale");
    region->loss.classfix = dc_layer_int(layer, "classfix");
    region->loss.bias_match = dc_layer_int(layer, "bias_match");
    region->loss.rescore = dc_layer_int(layer, "rescore");
    region->loss.focal_loss = dc_layer_int(layer, "focal_loss");
    region->anchors = copy_anchors(layer);
    return region->anchors ? DC_OK : DC_NO_MEMORY;
}

static void describe_excitation(const dc_network *network, const dc_layer *layer, dc_layer_options *options) {
    int until = (int)fmin(fmax(dc_layer_float(layer, "assisted_excitation"), 0), INT32_MAX);
    if (until == 0) return;
    if (until == 1) until = dc_layer_int(dc_network_layer(network, -1), "max_batches");
    const dc_layer *last = dc_network_layer(network, dc_network_size(network) - 1);
    options->convolutional.assisted_excitation = until;
    options->convolutional.floats_per_box = learns_boxes(last->type) ? FLOATS_PER_BOX : 0;
}

static dc_weighting weighting_of(const dc_layer *layer) {
    const char *name = dc_layer_string(layer, "weights_normalization");
    if (strcmp(name, "softmax") == 0) return DC_WEIGHTS_SOFTMAX;
    return strstr(name, "relu") ? DC_WEIGHTS_RELU : DC_WEIGHTS_PLAIN;
}

/* Fields are set one by one, because plans are compared by these bytes, padding included. */
static dc_status describe_options(const dc_network *network, const dc_layer *layer, dc_diagnostics *diagnostics,
                                  dc_layer_options *options) {
    static const char *const costs[] = {
        [DC_COST_SSE] = "sse", [DC_COST_MASKED] = "masked", [DC_COST_SMOOTH] = "smooth", NULL};
    switch (layer->type) {
    case DC_LAYER_YOLO:
    case DC_LAYER_GAUSSIAN_YOLO: return describe_yolo(layer, diagnostics, &options->yolo);
    case DC_LAYER_REGION: return describe_region(layer, &options->region);
    case DC_LAYER_CONVOLUTIONAL: describe_excitation(network, layer, options); break;
    case DC_LAYER_MAXPOOL: options->maxpool.depth = dc_layer_int(layer, "maxpool_depth"); break;
    case DC_LAYER_DROPOUT: options->dropout.probability = float_key(layer, "probability"); break;
    case DC_LAYER_SHORTCUT: options->shortcut.weighting = weighting_of(layer); break;
    case DC_LAYER_SCALE_CHANNELS: options->scale_channels.scale_wh = dc_layer_int(layer, "scale_wh"); break;
    case DC_LAYER_ROUTE:
        options->route.groups = dc_layer_int(layer, "groups");
        options->route.group_id = dc_layer_int(layer, "group_id");
        break;
    case DC_LAYER_UPSAMPLE:
        options->upsample.stride = dc_layer_int(layer, "stride");
        options->upsample.scale = float_key(layer, "scale");
        break;
    case DC_LAYER_REORG:
    case DC_LAYER_REORG3D:
        options->reorg.stride = dc_layer_int(layer, "stride");
        options->reorg.reverse = dc_layer_int(layer, "reverse");
        break;
    case DC_LAYER_CROP:
        options->crop.flip = dc_layer_int(layer, "flip");
        options->crop.noadjust = dc_layer_int(layer, "noadjust");
        break;
    case DC_LAYER_NORMALIZATION:
        options->normalization.size = dc_layer_int(layer, "size");
        options->normalization.alpha = float_key(layer, "alpha");
        options->normalization.beta = float_key(layer, "beta");
        options->normalization.kappa = float_key(layer, "kappa");
        break;
    case DC_LAYER_SOFTMAX:
        options->softmax.groups = dc_layer_int(layer, "groups");
        options->softmax.temperature = float_key(layer, "temperature");
        options->softmax.noloss = dc_layer_int(layer, "noloss");
        options->softmax.spatial = dc_layer_int(layer, "spatial");
        options->softmax.ends_in_loss = ends_in_loss(network, layer);
        break;
    case DC_LAYER_COST:
        options->cost.type = (dc_cost_type)index_of(dc_layer_string(layer, "type"), costs);
        options->cost.scale = float_key(layer, "scale");
        break;
    case DC_LAYER_DETECTION:
        options->detection.classes = dc_layer_int(layer, "classes");
        options->detection.side = dc_layer_int(layer, "side");
        options->detection.softmax = dc_layer_int(layer, "softmax");
        break;
    default: break;
    }
    return DC_OK;
}

static void describe_activation(const char *name, dc_description *out) {
    static const char *const channel_norms[] = {[DC_NO_CHANNEL_NORM] = "",
                                                [DC_CHANNEL_RELU] = "normalize_channels",
                                                [DC_CHANNEL_SOFTMAX] = "normalize_channels_softmax",
                                                [DC_CHANNEL_SOFTMAX_MAXVAL] = "normalize_channels_softmax_maxval",
                                                NULL};
    if (name && dc_activation_from_name(name, &out->activation) == DC_OK) return;
    out->activation = DC_LINEAR;
    out->channel_norm = (dc_channel_norm)index_of(name, channel_norms);
}

static dc_status describe_layer(const dc_network *network, const dc_layer *layer, dc_diagnostics *diagnostics,
                                dc_description *out) {
    out->type = layer->type;
    out->shape = layer->output;
    out->source_count = layer->source_count;
    out->sources = layer->sources;
    out->window = layer->window;
    describe_activation(layer->activation, out);
    if (layer->batch_normalize || layer->type == DC_LAYER_BATCHNORM) {
        out->batch_norm.present = true;
        out->batch_norm.rolling_rate = layer->type == DC_LAYER_CONNECTED ? 0.05F : 0.1F;
        out->batch_norm.epsilon = 1e-5F;
    }
    out->learning = (dc_learning_keys){.stopbackward = dc_layer_int(layer, "stopbackward"),
                                       .dont_update = dc_layer_int(layer, "dont_update"),
                                       .burnin_update = dc_layer_int(layer, "burnin_update"),
                                       .onlyforward = dc_layer_int(layer, "onlyforward"),
                                       .train_only_bn = dc_layer_int(layer, "train_only_bn"),
                                       .grad_centr = dc_layer_int(layer, "grad_centr"),
                                       .rate_scale = float_key(layer, "learning_rate"),
                                       .clip = float_key(layer, "clip")};
    out->shares_weights = layer->shares >= 0;
    return describe_options(network, layer, diagnostics, &out->options);
}

dc_status dc_describe_network(const dc_network *network, dc_diagnostics *diagnostics, dc_description **out) {
    int count = dc_network_size(network);
    *out = NULL;
    dc_status status = DC_OK;
    for (int i = 0; i < count; i++)
        if (!is_supported(network, dc_network_layer(network, i), diagnostics)) status = DC_UNSUPPORTED;
    if (status != DC_OK) return status;

    dc_description *layers = calloc((unsigned)count, sizeof *layers);
    if (!layers) return DC_NO_MEMORY;
    for (int i = 0; i < count && status == DC_OK; i++)
        status = describe_layer(network, dc_network_layer(network, i), diagnostics, &layers[i]);
    if (status == DC_OK)
        *out = layers;
    else
        dc_free_descriptions(layers, count);
    return status;
}

void dc_free_descriptions(dc_description *layers, int count) {
    for (int i = 0; layers && i < count; i++) {
        const dc_layer_options *options = &layers[i].options;
        if (layers[i].type == DC_LAYER_REGION) free((void *)options->region.anchors);
        if (layers[i].type != DC_LAYER_YOLO && layers[i].type != DC_LAYER_GAUSSIAN_YOLO) continue;
        free((void *)options->yolo.anchors);
        free((void *)options->yolo.mask);
        free((void *)options->yolo.class_weights);
    }
    free(layers);
}
