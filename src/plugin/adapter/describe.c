#include "plugin/adapter/describe.h"

#include "plugin/adapter/host.h"
#include "plugin/adapter/yolo.h"

#include <string.h>

static bool reorg_divides(const dc_host_layer *l) {
    bool map_divides = l->w % l->stride == 0 && l->h % l->stride == 0;
    bool channels_divide = l->c % (l->stride * l->stride) == 0;
    if (l->reverse != 0) return channels_divide;
    return map_divides && (l->type == DC_LAYER_REORG3D || channels_divide);
}

bool dc_engine_runs(const dc_host_layer *l) {
    if (l->stock_only) return false;
    switch (l->type) {
    case DC_LAYER_UNKNOWN:
    case DC_LAYER_CRNN:
    case DC_LAYER_CONV_LSTM:
    case DC_LAYER_COST: return false;
    case DC_LAYER_CONVOLUTIONAL: return !l->binary && !l->xnor;
    case DC_LAYER_REORG:
    case DC_LAYER_REORG3D: return reorg_divides(l);
    case DC_LAYER_REGION: return !l->softmax_tree && l->coords == 4;
    case DC_LAYER_SOFTMAX: return !l->softmax_tree;
    default: return true;
    }
}

static dc_shape shape_or_flat(dc_shape shape, int values) {
    dc_shape flat = {.c = values, .h = 1, .w = 1};
    return (int64_t)shape.c * shape.h * shape.w == values ? shape : flat;
}

dc_shape dc_input_shape(const dc_host_layer *l) {
    return shape_or_flat((dc_shape){.c = l->c, .h = l->h, .w = l->w}, l->inputs);
}

static dc_shape output_shape(const dc_host_layer *l, dc_shape input) {
    /* Darknet leaves out these layers' output sizes, or forgets them when it resizes. */
    bool keeps_shape = l->type == DC_LAYER_DROPOUT || l->type == DC_LAYER_YOLO || l->type == DC_LAYER_REGION;
    dc_shape declared = {.c = l->out_c, .h = l->out_h, .w = l->out_w};
    return shape_or_flat(keeps_shape ? input : declared, l->outputs);
}

static dc_window window_of(const dc_host_layer *l) {
    dc_window window = {.size = l->size,
                        .stride_h = l->stride_y,
                        .stride_w = l->stride_x,
                        .dilation = 1,
                        .groups = 1,
                        .padding = l->pad,
                        .antialiasing = l->antialiasing};
    switch (l->type) {
    case DC_LAYER_CONVOLUTIONAL:
        window.dilation = l->dilation;
        window.groups = l->groups;
        window.pad_before = window.pad_after = l->pad * l->dilation;
        return window;
    case DC_LAYER_LOCAL: /* `pad` is a flag */
        window.stride_h = window.stride_w = l->stride;
        window.pad_before = window.pad_after = l->pad ? l->size / 2 : 0;
        return window;
    case DC_LAYER_MAXPOOL:
    case DC_LAYER_LOCAL_AVGPOOL:
        window.pad_before = l->pad / 2;
        window.pad_after = l->pad - l->pad / 2;
        return window;
    default: return (dc_window){0};
    }
}

/* An antialiased layer runs at stride 1. The blur inside it has the stride and the output's size. */
static void describe_blur(const dc_host_layer *l, dc_description *out) {
    dc_host_layer blur;
    dc_host_read_layer(l->input_layer, &blur);
    out->shape = output_shape(&blur, out->shape);
    out->window.stride_h = blur.stride_y;
    out->window.stride_w = blur.stride_x;
}

static void describe_sources(const dc_host_layer *l, dc_description *out) {
    bool joins = l->type == DC_LAYER_ROUTE || l->type == DC_LAYER_SHORTCUT || l->type == DC_LAYER_SAM ||
                 l->type == DC_LAYER_SCALE_CHANNELS;
    if (!joins) return;
    out->source_count = l->input_layers ? l->n : 1;
    out->sources = l->input_layers ? l->input_layers : &l->index;
}

static bool has_activation(dc_layer_type type) {
    return type == DC_LAYER_CONVOLUTIONAL || type == DC_LAYER_CONNECTED || type == DC_LAYER_LOCAL ||
           type == DC_LAYER_SHORTCUT || type == DC_LAYER_ACTIVATION || type == DC_LAYER_SAM ||
           type == DC_LAYER_SCALE_CHANNELS;
}

static dc_parameter parameter(float *values, float *updates, float *m, float *v, size_t count) {
    if (!values || !count) return (dc_parameter){0};
    return (dc_parameter){.values = values, .updates = updates, .m = m, .v = v, .count = count};
}

static void describe_parameters(const dc_host_layer *l, dc_description *out) {
    size_t weights = (size_t)l->nweights, filters = 0;
    switch (l->type) {
    case DC_LAYER_CONVOLUTIONAL: filters = (size_t)l->n; break;
    case DC_LAYER_BATCHNORM: filters = (size_t)l->c; break;
    case DC_LAYER_CONNECTED:
        filters = (size_t)l->outputs;
        weights = filters * (size_t)l->inputs;
        break;
    case DC_LAYER_LOCAL:
        filters = (size_t)l->outputs;
        weights = filters * (size_t)l->c * (size_t)l->size * (size_t)l->size;
        break;
    case DC_LAYER_SHORTCUT:
    case DC_LAYER_IMPLICIT: break;
    default: return;
    }
    out->parameters.weights = parameter(l->weights, l->weight_updates, l->m, l->v, weights);
    out->parameters.biases = parameter(l->biases, l->bias_updates, l->bias_m, l->bias_v, filters);
    out->shares_weights = l->share_layer != NULL;
    if (!l->batch_normalize && l->type != DC_LAYER_BATCHNORM) return;
    out->parameters.scales = parameter(l->scales, l->scale_updates, l->scale_m, l->scale_v, filters);
    out->parameters.rolling_mean = l->rolling_mean;
    out->parameters.rolling_variance = l->rolling_variance;
    out->batch_norm = l->batch_norm;
    out->batch_norm.present = true;
}

/* Field by field, because plans are compared by these bytes, padding and all. */
static void describe_options(const dc_host_layer *l, dc_layer_options *options) {
    switch (l->type) {
    case DC_LAYER_ROUTE:
        options->route.groups = l->groups;
        options->route.group_id = l->group_id;
        break;
    case DC_LAYER_MAXPOOL: options->maxpool.depth = l->maxpool_depth; break;
    case DC_LAYER_DROPOUT: options->dropout.probability = l->probability; break;
    case DC_LAYER_SHORTCUT:
        options->shortcut.weighting = l->weighting;
        options->shortcut.flattens = true;
        break;
    case DC_LAYER_SCALE_CHANNELS: options->scale_channels.scale_wh = l->scale_wh; break;
    case DC_LAYER_UPSAMPLE:
        options->upsample.stride = l->reverse != 0 ? -l->stride : l->stride;
        options->upsample.scale = l->scale;
        break;
    case DC_LAYER_REORG:
    case DC_LAYER_REORG3D:
        options->reorg.stride = l->stride;
        options->reorg.reverse = l->reverse != 0;
        break;
    case DC_LAYER_CROP:
        options->crop.flip = l->flip;
        options->crop.noadjust = l->noadjust;
        break;
    case DC_LAYER_NORMALIZATION:
        options->normalization.size = l->size;
        options->normalization.alpha = l->alpha;
        options->normalization.beta = l->beta;
        options->normalization.kappa = l->kappa;
        break;
    case DC_LAYER_SOFTMAX:
        options->softmax.groups = l->groups;
        options->softmax.temperature = l->temperature;
        options->softmax.noloss = l->noloss;
        break;
    case DC_LAYER_REGION:
        options->region.classes = l->classes;
        options->region.num = l->n;
        options->region.max = l->max_boxes;
        options->region.coords = l->coords;
        options->region.anchors = l->biases;
        options->region.softmax = l->softmax;
        break;
    case DC_LAYER_YOLO: dc_describe_yolo(l, &options->yolo); break;
    default: break;
    }
}

void dc_describe_layer(const dc_host_layer *l, dc_shape input, dc_description *out) {
    memset(out, 0, sizeof *out);
    out->type = l->type;
    out->foreign = !dc_engine_runs(l);
    out->shape = output_shape(l, input);
    out->window = window_of(l);
    if (l->antialiasing) describe_blur(l, out);
    if (has_activation(l->type)) {
        out->activation = l->activation;
        out->channel_norm = l->channel_norm;
    }
    describe_sources(l, out);
    describe_parameters(l, out);
    describe_options(l, &out->options);
    bool loaded_for_inference = l->type == DC_LAYER_CONVOLUTIONAL && !l->weight_updates;
    out->learning = (dc_learning_keys){.stopbackward = l->stopbackward,
                                       .dont_update = l->dont_update,
                                       .burnin_update = l->burnin_update,
                                       .onlyforward = l->onlyforward || loaded_for_inference,
                                       .train_only_bn = l->train_only_bn,
                                       .grad_centr = l->grad_centr,
                                       .rate_scale = l->learning_rate_scale,
                                       .clip = l->clip};
}

void dc_describe_network(const dc_host_network *network, const dc_host_layer *layers, bool training,
                         dc_description *out) {
    int last = network->n - 1;
    for (int i = 0; i <= last; i++) {
        const dc_host_layer *l = &layers[i];
        dc_describe_layer(l, i ? out[i - 1].shape : dc_input_shape(l), &out[i]);
        dc_layer_options *options = &out[i].options;
        if (l->type == DC_LAYER_SOFTMAX) options->softmax.ends_in_loss = i == last || l[1].type == DC_LAYER_COST;
        if (l->type == DC_LAYER_CONVOLUTIONAL && l->assisted_excitation && layers[last].truth_size) {
            options->convolutional.assisted_excitation =
                l->assisted_excitation > 1 ? l->assisted_excitation : network->max_batches;
            options->convolutional.floats_per_box = layers[last].truth_size;
        }
        /* Stock's [region] prints averages, which people's scripts parse and the engine does not gather. */
        if (training && l->type == DC_LAYER_REGION) out[i].foreign = true;
        if (training && l->type == DC_LAYER_YOLO && !dc_yolo_covers_options(l, network)) out[i].foreign = true;
    }
}
