/* Each layer's tensors, in the order of a .weights file, and what the layer costs. */
#include "model.h"

#include <math.h>
#include <string.h>

enum { MOST_TENSORS = 55 }; /* [conv_lstm]: eleven convolutions with batch norm */

typedef struct builder {
    dc_node *node;
    dc_tensor tensors[MOST_TENSORS];
    int count;
    const char *part;
    double maps; /* floats per image that training keeps */
    double workspace;
    bool too_large;
} builder;

static void add(builder *b, const char *name, int rank, double d0, double d1, double d2, double d3) {
    dc_network *network = b->node->network;
    double count = d0 * d1 * d2 * d3;
    if (count > DC_MAX_TENSOR_VALUES && !b->too_large)
        dc_complain(b->node, NULL, DC_CODE_LIMIT,
                    "this layer has %.4g weights, past the limit of %d, which is as far as Darknet can count", count,
                    DC_MAX_TENSOR_VALUES);
    b->too_large |= count > DC_MAX_TENSOR_VALUES;
    if (b->too_large || count < 1) {
        network->layout_known = false;
        return;
    }
    bool statistic = strncmp(name, "rolling", 7) == 0, norm = statistic || strcmp(name, "scales") == 0;
    /* dontloadscales does not reach the inner layers of a recurrent one, nor [batchnorm]. */
    bool skipped = dc_int(b->node, "dontload") ||
                   (norm && !*b->part && b->node->layer.batch_normalize && dc_int(b->node, "dontloadscales"));
    int filters_in_file = b->node->layer.type == DC_LAYER_CONVOLUTIONAL ? dc_int(b->node, "numload") : 0;
    dc_tensor *tensor = &b->tensors[b->count++];
    *tensor = (dc_tensor){.part = b->part,
                          .name = name,
                          .rank = rank,
                          .dims = {(int)d0, (int)d1, (int)d2, (int)d3},
                          .count = (int64_t)count,
                          .offset = network->saved_bytes,
                          .load_offset = skipped ? -1 : network->loaded_bytes,
                          .load_count = (int64_t)count};
    if (filters_in_file > 0 && filters_in_file < d0) tensor->load_count = (int64_t)(count / d0) * filters_in_file;
    if (skipped) tensor->load_count = 0;
    if (!dc_int(b->node, "dontsave")) network->saved_bytes += 4 * tensor->count;
    network->loaded_bytes += 4 * tensor->load_count;
    if (!statistic) b->node->layer.parameters += tensor->count;
}

static void add_vector(builder *b, const char *name, double count) { add(b, name, 1, count, 1, 1, 1); }

static void add_batch_norm(builder *b, double channels) {
    add_vector(b, "scales", channels);
    add_vector(b, "rolling_mean", channels);
    add_vector(b, "rolling_variance", channels);
}

/* Output and delta; batch norm keeps two more copies, and the smooth activations one. */
static void add_maps(builder *b, double values) {
    const dc_layer *layer = &b->node->layer;
    bool smooth = layer->activation && (strstr(layer->activation, "mish") || strcmp(layer->activation, "swish") == 0);
    b->maps += values * (2 + 2 * layer->batch_normalize + smooth);
}

static double window_area(const dc_node *node) {
    const dc_window *w = &node->layer.window;
    return dc_area(&node->out) * (w->antialiasing ? (double)w->stride_h * w->stride_w : 1);
}

static void add_convolution(builder *b, const char *part, double channels, double filters) {
    dc_layer *layer = &b->node->layer;
    double size = layer->window.size, depth = floor(channels / layer->window.groups), area = window_area(b->node);
    layer->flops += 2 * filters * depth * size * size * area;
    add_maps(b, filters * area);
    b->workspace = fmax(b->workspace, area * size * size * depth);
    if (layer->shares >= 0) return;
    b->part = part;
    add_vector(b, "biases", filters);
    if (layer->batch_normalize) add_batch_norm(b, filters);
    add(b, "weights", 4, filters, depth, size, size);
}

static void add_connected(builder *b, const char *part, double inputs, double outputs) {
    b->node->layer.flops += 2 * inputs * outputs;
    add_maps(b, outputs);
    b->part = part;
    add_vector(b, "biases", outputs);
    add(b, "weights", 2, outputs, inputs, 1, 1);
    if (b->node->layer.batch_normalize) add_batch_norm(b, outputs);
}

static void add_recurrent(builder *b) {
    static const char *const gru[] = {"input_z", "input_r", "input_h", "state_z", "state_r", "state_h"};
    static const char *const lstm[] = {"vf", "vi", "vo", "wf", "wi", "wg", "wo", "uf", "ui", "ug", "uo"};
    const dc_node *node = b->node;
    bool images = node->layer.window.size, bottleneck = dc_int(node, "bottleneck");
    void (*add_inner)(builder *, const char *, double, double) = images ? add_convolution : add_connected;
    double in = images ? node->in.channels : dc_volume(&node->in), out = node->out.channels,
           hidden = dc_int(node, "hidden");
    if (node->layer.type == DC_LAYER_RNN && node->network->options.host == DC_HOST_PJREDDIE) hidden = out;
    if (node->layer.type == DC_LAYER_RNN || node->layer.type == DC_LAYER_CRNN) {
        add_inner(b, "input", in, hidden);
        add_inner(b, "self", hidden, hidden);
        add_inner(b, "output", hidden, out);
    } else if (node->layer.type == DC_LAYER_GRU) {
        for (int i = 0; i < DC_COUNT(gru); i++) add_inner(b, gru[i], *gru[i] == 'i' ? in : out, out);
    } else {
        for (int i = dc_int(node, "peephole") ? 0 : 3; i < DC_COUNT(lstm); i++) {
            bool narrowed = bottleneck && *lstm[i] == 'w';
            if (!narrowed || lstm[i][1] == 'f')
                add_inner(b, lstm[i], *lstm[i] == 'u' ? in : narrowed ? 2 * out : out, out);
        }
    }
}

static void add_local(builder *b) {
    dc_node *node = b->node;
    double size = node->layer.window.size, depth = node->in.channels * size * size;
    add(b, "biases", 3, node->out.channels, node->out.extent[DC_ROWS], node->out.extent[DC_COLUMNS], 1);
    add(b, "weights", 3, dc_area(&node->out), node->out.channels, depth, 1);
    node->layer.flops = 2 * dc_volume(&node->out) * depth;
}

static void add_shortcut(builder *b) {
    dc_layer *layer = &b->node->layer;
    const char *type = dc_layer_string(layer, "weights_type");
    bool weighted = strcmp(type, "none") != 0;
    if (strcmp(type, "per_channel") == 0)
        add(b, "weights", 2, layer->source_count + 1, b->node->out.channels, 1, 1);
    else if (weighted)
        add_vector(b, "weights", layer->source_count + 1);
    layer->flops = dc_volume(&b->node->out) * layer->source_count * (weighted ? 2 : 1);
}

static void add_layer(builder *b) {
    dc_node *node = b->node;
    const dc_window *w = &node->layer.window;
    double values = dc_volume(&node->out), pooled = node->out.channels * window_area(node);
    switch (node->layer.type) {
    case DC_LAYER_CONVOLUTIONAL: add_convolution(b, "", node->in.channels, node->out.channels); return;
    case DC_LAYER_CONNECTED: add_connected(b, "", dc_volume(&node->in), node->out.channels); return;
    case DC_LAYER_RNN:
    case DC_LAYER_GRU:
    case DC_LAYER_LSTM:
    case DC_LAYER_CRNN:
    case DC_LAYER_CONV_LSTM: add_recurrent(b); return;
    case DC_LAYER_DROPOUT: b->maps = values; return; /* in place, with a mask */
    case DC_LAYER_EMPTY: return;
    case DC_LAYER_UNKNOWN: node->network->layout_known = false; return;
    case DC_LAYER_LOCAL: add_local(b); break;
    case DC_LAYER_SHORTCUT: add_shortcut(b); break;
    case DC_LAYER_IMPLICIT: add(b, "weights", 2, node->out.channels, node->out.extent[DC_ROWS], 1, 1); break;
    case DC_LAYER_BATCHNORM:
        if (node->network->options.host != DC_HOST_PJREDDIE) add_vector(b, "biases", node->out.channels);
        add_batch_norm(b, node->out.channels);
        b->maps = 2 * values;
        break;
    case DC_LAYER_MAXPOOL: b->maps = pooled; /* the winners' indices */ /* fall through */
    case DC_LAYER_LOCAL_AVGPOOL: node->layer.flops = node->in.channels * window_area(node) * w->size * w->size; break;
    default: break;
    }
    add_maps(b, values);
}

static double bytes_per_output(const dc_layer *layer) {
    double bytes = 0;
    for (int i = 0; i < layer->tensor_count; i++)
        bytes += 4.0 * (double)layer->tensors[i].load_count / layer->tensors[i].dims[0];
    return bytes;
}

/* How a .weights file grows with the number of classes. */
static void measure_classes(dc_network *network) {
    dc_node *end = network->nodes + network->size;
    for (const dc_node *node = network->nodes; node < end; node++) {
        const char *key;
        const dc_node *feeder = dc_is_head(node) || node == network->classifier ? dc_feeder(node, &key) : NULL;
        if (!feeder) continue;
        double outputs_per_class = dc_is_head(node) ? dc_inputs_per_class(node) : 1;
        network->nodes[feeder->layer.index].bytes_per_class = bytes_per_output(&feeder->layer) * outputs_per_class;
        network->weighted_classes = dc_is_head(node) ? dc_int(node, "classes") : feeder->out.channels;
    }
    for (dc_node *node = network->nodes; node < end; node++) {
        node->bytes_per_class_before = network->bytes_per_class;
        network->bytes_per_class += node->bytes_per_class;
    }
}

void dc_measure(dc_network *network) {
    const dc_node *net = &network->nodes[-1];
    double images = dc_network_mini_batch(network), workspace = 0;
    double copies = dc_int(net, "adam") ? 5 : 3; /* values, updates and their moving average; Adam's two moments */
    dc_totals *totals = &network->totals;
    network->layout_known = network->size > 0 && !network->has_unmodelled;
    for (dc_node *node = network->nodes; node < network->nodes + network->size; node++) {
        dc_layer *layer = &node->layer;
        builder b = {.node = node, .part = ""};
        add_layer(&b);
        if (layer->window.antialiasing) {
            layer->flops += 2 * pow(4 - layer->window.antialiasing, 2) * dc_volume(&node->out);
            b.maps += 2 * dc_volume(&node->out);
        }
        if (b.count && (node->unknown | node->doubt | node->in.doubt) & DC_SETS_CHANNELS) network->layout_known = false;
        dc_tensor *tensors = dc_allocate(&network->source.arena, (size_t)b.count + 1, sizeof *tensors);
        layer->tensors = memcpy(tensors, b.tensors, (size_t)b.count * sizeof *tensors);
        layer->tensor_count = b.count;
        layer->training_bytes = 4 * (b.maps * images + copies * (double)layer->parameters);
        workspace = fmax(workspace, b.workspace);
        totals->parameters += layer->parameters;
        totals->flops += layer->flops;
        totals->training_bytes += layer->training_bytes;
    }
    totals->training_bytes += 4 * (workspace + images * dc_volume(&net->out));
    measure_classes(network);
}
