/* Each layer's output from its input. */
#include "model.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#define LARGEST_FIELD 1e15 /* keeps a long chain of strides finite */

const dc_node *dc_resolve(const dc_node *node, const char *key, double index) {
    int own = node->layer.index;
    double target = index < 0 ? own + index : index;
    if (target >= 0 && target < own) return &node->network->nodes[(int)target];
    if (!dc_sure(node, key)) return NULL;
    const char *where = target < 0                     ? "reaches back before the first layer"
                        : target == own                ? "is this layer itself"
                        : target < node->network->size ? "is a later layer"
                                                       : "is past the last layer";
    const char *advice =
        own ? dc_text(node, "use -1 to -%d, counting back, or 0 to %d", own, own - 1) : "no layer comes before it";
    dc_complain(node, key, DC_CODE_LAYER_REFERENCE,
                "%s: %.0f %s, and Darknet would use a layer that does not exist; this is layer %d, so %s", key, index,
                where, own, advice);
    return NULL;
}

static void resolve_sources(dc_node *node) {
    const char *key = node->layer.type == DC_LAYER_ROUTE ? "layers" : "from";
    const double *indices;
    int count = dc_layer_list(&node->layer, key, &indices);
    int *sources = dc_allocate(&node->network->source.arena, (size_t)count + 1, sizeof *sources);
    for (int i = 0; i < count; i++) {
        const dc_node *source = dc_resolve(node, key, indices[i]);
        if (!source) return;
        sources[i] = source->layer.index;
    }
    node->layer.sources = sources;
    node->layer.source_count = count;
}

static bool takes_size_from_source(const dc_node *node) {
    dc_layer_type type = node->layer.type;
    return type == DC_LAYER_ROUTE || type == DC_LAYER_SCALE_CHANNELS || type == DC_LAYER_SAM;
}

const dc_node *dc_size_source(const dc_node *node) {
    return takes_size_from_source(node) && node->layer.source_count ? &node->network->nodes[node->layer.sources[0]]
                                                                    : node - 1;
}

static void read_input(dc_node *net) {
    static const char *const keys[] = {"width", "height", "channels"};
    dc_flow *out = &net->out;
    *out = (dc_flow){.channels = dc_int(net, "channels"),
                     .extent = {dc_int(net, "height"), dc_int(net, "width")},
                     .doubt = net->doubt,
                     .step = {1, 1},
                     .field = {1, 1}};
    if (dc_value_of(net, "inputs") && !dc_volume(out)) {
        *out = (dc_flow){.channels = dc_int(net, "inputs"), .extent = {1, 1}, .flat = true, .field = {1, 1}};
        return;
    }
    const char *missing = "";
    for (int i = 0; i < DC_COUNT(keys); i++)
        if (!dc_value_of(net, keys[i]) && !dc_int(net, keys[i]))
            missing = dc_text(net, "%s%s%s=", missing, *missing ? ", " : "", keys[i]);
    if (*missing && net->part->stock)
        dc_complain(net, NULL, DC_CODE_MISSING_KEY,
                    "[net] has no %s, so Darknet refuses it; it needs the input's width, height and channels", missing);
}

/* How the layer changes the size, where no window says so; returns the channels that it gives. */
static double set_transform(dc_node *node) {
    double channels = node->in.channels, stride = dc_int(node, "stride");
    bool reverse = dc_int(node, "reverse");
    switch (node->layer.type) {
    case DC_LAYER_CONVOLUTIONAL:
    case DC_LAYER_LOCAL: return dc_int(node, "filters");
    case DC_LAYER_CRNN:
    case DC_LAYER_CONV_LSTM: return dc_int(node, "output");
    case DC_LAYER_HISTORY: return channels * dc_int(node, "history_size");
    case DC_LAYER_MAXPOOL:
        node->across_channels = dc_int(node, "maxpool_depth");
        return node->across_channels ? dc_int(node, "out_channels") : channels;
    case DC_LAYER_UPSAMPLE: node->zoom = (int)stride; return channels;
    case DC_LAYER_REORG:
    case DC_LAYER_REORG3D:
        node->zoom = (int)(reverse ? stride : -stride);
        return reverse ? floor(channels / (stride * stride)) : channels * stride * stride;
    case DC_LAYER_CROP:
        node->fixed[DC_ROWS] = dc_int(node, "crop_height");
        node->fixed[DC_COLUMNS] = dc_int(node, "crop_width");
        return channels;
    case DC_LAYER_IMPLICIT:
        node->fixed[DC_ROWS] = dc_int(node, "atoms");
        node->fixed[DC_COLUMNS] = 1;
        return dc_int(node, "filters");
    case DC_LAYER_AVGPOOL: break;
    case DC_LAYER_CONNECTED:
    case DC_LAYER_RNN:
    case DC_LAYER_GRU:
    case DC_LAYER_LSTM: channels = dc_int(node, "output"); break;
    case DC_LAYER_SOFTMAX:
    case DC_LAYER_COST:
    case DC_LAYER_DETECTION:
    case DC_LAYER_CONTRASTIVE:
        channels = dc_volume(&node->in);
        if (node->in.doubt) node->doubt |= DC_SETS_CHANNELS;
        node->out.flat = true;
        break;
    default: return node->out.channels;
    }
    node->fixed[DC_ROWS] = node->fixed[DC_COLUMNS] = 1;
    return channels;
}

static int within_limit(const dc_node *node, double count, const char *what) {
    if (count <= DC_MAX_TENSOR_VALUES) return (int)count;
    dc_complain(node, NULL, DC_CODE_LIMIT,
                "this gives %.4g %s, past the limit of %d, which is as far as Darknet can count", count, what,
                DC_MAX_TENSOR_VALUES);
    return 0;
}

/* Receptive field and cumulative stride. */
static void track_field(dc_node *node, int axis, int input) {
    const dc_window *w = &node->layer.window;
    double *field = &node->out.field[axis], *step = &node->out.step[axis];
    if (w->size && !node->across_channels) {
        *field += ((w->size - 1.0) * w->dilation + (w->antialiasing ? 3 - w->antialiasing : 0)) * *step;
        *step *= axis == DC_ROWS ? w->stride_h : w->stride_w;
    } else if (node->zoom > 0) {
        *step /= node->zoom;
    } else if (node->zoom < 0) {
        *field += (-1.0 - node->zoom) * *step;
        *step *= -(double)node->zoom;
    } else if (node->fixed[axis] && node->layer.type != DC_LAYER_CROP) {
        *field = node->layer.type == DC_LAYER_IMPLICIT ? 0 : *field + fmax(input - 1, 0) * *step;
        *step = 0;
    }
    for (int i = 0; i < node->layer.source_count; i++)
        *field = fmax(*field, node->network->nodes[node->layer.sources[i]].out.field[axis]);
    *field = fmin(fmax(*field, node->layer.type == DC_LAYER_IMPLICIT ? 0 : node->in.field[axis]), LARGEST_FIELD);
    *step = fmin(*step, LARGEST_FIELD);
}

static void join_channels(dc_node *route) {
    double channels = 0;
    for (int i = 0; i < route->layer.source_count; i++) {
        const dc_flow *source = &route->network->nodes[route->layer.sources[i]].out;
        if (!source->channels) route->unknown |= DC_SETS_CHANNELS;
        route->doubt |= source->doubt & DC_SETS_CHANNELS;
        channels += source->channels;
    }
    route->in = route->out;
    route->in.channels = route->unknown & DC_SETS_CHANNELS ? 0 : within_limit(route, channels, "channels");
    route->out.channels = route->in.channels / dc_int(route, "groups");
}

static void transform(dc_node *node) {
    dc_flow *out = &node->out;
    node->in = node[-1].out;
    *out = dc_size_source(node)->out;
    if (takes_size_from_source(node) && !node->layer.source_count) node->unknown = DC_SETS_SHAPE;
    if (takes_size_from_source(node) && !(dc_sure(node, "from") && dc_sure(node, "layers")))
        node->doubt = DC_SETS_SHAPE;
    if (node->layer.type == DC_LAYER_UNKNOWN && !(node->fork && node->fork->keeps_shape)) node->unknown = DC_SETS_SHAPE;
    if (node->layer.type == DC_LAYER_ROUTE) join_channels(node);

    bool own_channels = dc_find_key(node->section, "filters") || dc_find_key(node->section, "output");
    if (own_channels) out->doubt &= ~DC_SETS_CHANNELS;
    if (own_channels || node->section->needs_image) out->flat = node->layer.type == DC_LAYER_GRU;
    out->channels = within_limit(node, set_transform(node), "channels");
    bool global = node->fixed[DC_ROWS] && node->layer.type != DC_LAYER_CROP, known = dc_area(out) > 0;
    if (global) out->doubt &= ~DC_SETS_SIZE;
    for (int axis = 0; axis < DC_AXES; axis++) {
        int input = out->extent[axis];
        known = known && (axis == DC_ROWS || out->extent[DC_ROWS]);
        out->extent[axis] =
            known || global ? within_limit(node, (double)dc_extent(node, axis, input), "pixels along one side") : 0;
        track_field(node, axis, input);
    }
}

static void check_input(dc_node *node) {
    const dc_flow *in = &node->in;
    dc_layer_type type = node->layer.type;
    if (node->section->needs_image && in->flat) {
        dc_complain(node, NULL, DC_CODE_SHAPE_MISMATCH, "[%s] needs an image, but %s, so Darknet refuses it",
                    node->section->name,
                    node->layer.index
                        ? dc_text(node, "the [%s] before it gives a flat list of values", node[-1].section->name)
                        : "[net] gives inputs= in place of width, height and channels");
        node->unknown |= DC_SETS_SIZE;
    } else if (node->layer.index == 0 && (type == DC_LAYER_DROPOUT || type == DC_LAYER_EMPTY)) {
        dc_complain(
            node, NULL, DC_CODE_LAYER_REFERENCE,
            "[%s] works on the output of the layer before it, and there is none, so Darknet crashes; put a layer first",
            node->section->name);
    } else if (type == DC_LAYER_UPSAMPLE && !node->zoom) {
        dc_complain(node, "stride", DC_CODE_BAD_VALUE,
                    "stride=0 makes Darknet build an empty layer; stride=2 doubles the size");
        node->unknown |= DC_SETS_SIZE;
    } else if (type == DC_LAYER_CROP && dc_trusted(in, DC_SETS_SIZE) && !dc_area(&node->out)) {
        dc_complain(node, node->out.extent[DC_ROWS] ? "crop_width" : "crop_height", DC_CODE_KERNEL_SIZE,
                    "a %dx%d crop does not fit the %s input, and Darknet would read outside it",
                    node->fixed[DC_COLUMNS], node->fixed[DC_ROWS], dc_size_text(node, in));
    }
}

static void check_blocks(dc_node *node) {
    long long stride = llabs(node->zoom);
    if (stride < 2 || node->unknown || node->doubt) return;
    bool splits_channels =
        node->layer.type == DC_LAYER_REORG || (node->layer.type == DC_LAYER_REORG3D && node->zoom > 0);
    if (splits_channels && dc_trusted(&node->in, DC_SETS_CHANNELS) && node->in.channels % (stride * stride)) {
        dc_complain(node, "stride", DC_CODE_GROUPS | (node->in.channels < stride * stride ? DC_CRASHES : 0),
                    "stride=%lld needs a multiple of %lld channels, not %d; Darknet would mix them up", stride,
                    stride * stride, node->in.channels);
    } else if (node->zoom < 0 && dc_trusted(&node->in, DC_SETS_SIZE) &&
               (node->in.extent[DC_ROWS] % stride || node->in.extent[DC_COLUMNS] % stride)) {
        dc_report_size(node, dc_area(&node->out) ? DC_CODE_STRIDE : DC_CODE_KERNEL_SIZE, "stride",
                       dc_text(node, "blocks of %lld do not tile the %s input, so Darknet shears the map", stride,
                               dc_size_text(node, &node->in)));
    }
}

static void check_parts(const dc_node *node) {
    int groups = dc_int(node, "groups"), kept = dc_int(node, "out_channels");
    if (node->unknown || node->doubt || !dc_trusted(&node->in, DC_SETS_CHANNELS)) return;
    if (node->across_channels && kept > node->in.channels)
        dc_complain(node, "out_channels", DC_CODE_GROUPS,
                    "out_channels=%d is more than the %d input channels, so Darknet fills the rest with -3.4e38; use "
                    "%d or fewer",
                    kept, node->in.channels, node->in.channels);
    if (node->layer.type == DC_LAYER_SOFTMAX && dc_sure(node, "groups") && dc_trusted(&node->in, DC_SETS_SIZE) &&
        fmod(dc_volume(&node->in), groups) != 0)
        dc_complain(
            node, "groups", DC_CODE_GROUPS | DC_CRASHES,
            "groups=%d does not divide the %.0f inputs, so Darknet aborts; one softmax over all of them is groups=1",
            groups, dc_volume(&node->in));
}

/* Whatever the rules above let through, a network with no errors has every shape. */
static void check_not_empty(const dc_node *node) {
    const dc_network *network = node->network;
    bool error_pending = network->misfit.node && network->misfit.code != DC_CODE_STRIDE;
    if (dc_volume(&node->out) || network->source.counts[DC_ERROR] || error_pending || network->has_unmodelled) return;
    dc_complain(
        node, NULL, DC_CODE_KERNEL_SIZE,
        "[%s] leaves nothing of its %s input, so Darknet builds an empty layer and fails; it needs a larger input",
        node->section->name, dc_size_text(node, &node->in));
}

static dc_shape public_shape(const dc_flow *flow) {
    return dc_volume(flow) ? (dc_shape){flow->channels, flow->extent[DC_ROWS], flow->extent[DC_COLUMNS]}
                           : (dc_shape){0};
}

static void publish(dc_node *node) {
    dc_flow *out = &node->out;
    if (dc_volume(out) && !within_limit(node, dc_volume(out), "values in one image")) node->unknown = DC_SETS_SHAPE;
    if (node->unknown & DC_SETS_CHANNELS) out->channels = 0;
    if (node->unknown & DC_SETS_SIZE || !dc_area(out)) out->extent[DC_ROWS] = out->extent[DC_COLUMNS] = 0;
    out->doubt |= node->doubt;
    dc_layer *layer = &node->layer;
    layer->input = public_shape(layer->index < 0 ? out : &node->in);
    layer->output = public_shape(out);
    layer->activation = dc_layer_string(layer, "activation");
    layer->batch_normalize = dc_int(node, "batch_normalize") || dc_int(node, "cbn");
    layer->field_h = round(out->field[DC_ROWS]);
    layer->field_w = round(out->field[DC_COLUMNS]);
    layer->step_h = out->step[DC_ROWS];
    layer->step_w = out->step[DC_COLUMNS];
}

void dc_infer_shapes(dc_network *network) {
    dc_node *net = &network->nodes[-1];
    read_input(net);
    net->unknown = 0; /* read_input has dealt with each key */
    publish(net);
    for (dc_node *node = network->nodes; node < network->nodes + network->size; node++) {
        resolve_sources(node);
        dc_set_window(node);
        transform(node);
        check_input(node);
        dc_check_window(node);
        check_blocks(node);
        dc_check_join(node);
        check_parts(node);
        check_not_empty(node);
        publish(node);
    }
    dc_explain_size(network);
}
