/* The one mapping from Darknet's layers to PyTorch's modules. Those not in torch.nn are in template.py. */
#include "torch/graph.h"
#include "torch/steps.h"

#include <math.h>
#include <string.h>

typedef void mapper(const dc_network *network, const dc_layer *layer, dc_torch_layer *out);

/* Returns `condition`, and if it holds, records that the layer has no exact equivalent. */
static bool refuse(dc_torch_layer *out, bool condition, const char *key, const char *reason) {
    if (condition && !out->refusal) {
        out->refusal = reason;
        out->refused_key = key;
    }
    return condition;
}

static void refuse_gpu_only(dc_torch_layer *out, const dc_layer *layer, const char *key) {
    refuse(out, dc_layer_float(layer, key) != 0, key, "Darknet computes this differently on a CPU and on a GPU");
}

static bool is(const dc_layer *layer, const char *key, const char *value) {
    const char *text = dc_layer_string(layer, key);
    return text && strcmp(text, value) == 0;
}

static bool same_shape(dc_shape a, dc_shape b) { return a.c == b.c && a.h == b.h && a.w == b.w; }

static dc_shape source_shape(const dc_network *network, const dc_layer *layer, int i) {
    return dc_network_layer(network, layer->sources[i])->output;
}

/* Antialiasing moves the stride from the window to a blur that follows. */
static dc_window unblurred(const dc_layer *layer) {
    dc_window window = layer->window;
    if (window.antialiasing) window.stride_h = window.stride_w = 1;
    return window;
}

static void refuse_overhang(dc_torch_layer *out, const dc_layer *layer) {
    dc_window window = layer->window;
    int shortest = layer->input.h < layer->input.w ? layer->input.h : layer->input.w;
    refuse(out, window.size > (long long)shortest + window.pad_before + window.pad_after, "size",
           "the window is larger than the padded input");
}

static void add_blur(const dc_layer *layer, dc_torch_layer *out) {
    if (!layer->window.antialiasing) return;
    dc_torch_step *blur = dc_step(out, "blur", "Blur");
    dc_arg_positional(blur, "channels", layer->output.c);
    dc_arg_number(blur, "size", layer->window.antialiasing == 2 ? 2 : 3);
    dc_arg_tuple(blur, "stride", 2, (int[]){layer->window.stride_h, layer->window.stride_w});
    out->note = "antialiasing: the layer runs at stride 1, and the blur takes the stride";
}

static void add_norm(dc_torch_layer *out, const char *module, int features, double momentum) {
    dc_torch_step *norm = dc_step(out, "norm", module);
    dc_arg_positional(norm, "num_features", features);
    dc_arg_optional(norm, "eps", 1e-5, 1e-5);
    dc_arg_optional(norm, "momentum", momentum, 0.1);
}

static dc_shape convolved(const dc_layer *layer, dc_window window, int padding) {
    long long h = dc_conv_extent(layer->input.h, window.size, window.stride_h, padding, window.dilation);
    long long w = dc_conv_extent(layer->input.w, window.size, window.stride_w, padding, window.dilation);
    return (dc_shape){layer->output.c, h > INT32_MAX ? 0 : (int)h, w > INT32_MAX ? 0 : (int)w};
}

static void add_geometry(dc_torch_step *conv, dc_window window) {
    dc_arg_hw(conv, "stride", window.stride_h, window.stride_w)->implied = window.stride_h == 1 && window.stride_w == 1;
    dc_arg_hw(conv, "padding", window.pad_before, window.pad_before);
    dc_arg_hw(conv, "dilation", window.dilation, window.dilation)->implied = window.dilation == 1;
    dc_arg_optional(conv, "groups", window.groups, 1);
}

static void add_own_convolution(const dc_layer *layer, dc_torch_layer *out) {
    dc_window window = unblurred(layer);
    bool xnor = dc_layer_int(layer, "xnor");
    refuse(out, xnor && (window.dilation != 1 || window.antialiasing || window.stride_h != window.stride_w), "xnor",
           "Darknet's xnor inference cannot dilate, blur or stride unequally");
    bool plain = window.size == 3 && window.stride_w == 1 && window.padding == 1;
    refuse(out, xnor && !plain && layer->input.c % 32 != 0, "xnor",
           "Darknet's xnor inference needs size=3, stride=1 and pad=1, or a multiple of 32 input channels");
    dc_torch_step *conv = dc_step(out, "conv", xnor ? "XnorConv2d" : "nn.Conv2d");
    dc_arg_positional(conv, "in_channels", layer->input.c);
    dc_arg_positional(conv, "out_channels", layer->output.c);
    dc_arg_hw(conv, "kernel_size", window.size, window.size);
    add_geometry(conv, window);
    dc_arg_bool(conv, "bias", !layer->batch_normalize)->implied = !layer->batch_normalize;
    if (layer->batch_normalize) add_norm(out, "nn.BatchNorm2d", layer->output.c, 0.1);
}

static void add_shared_convolution(const dc_layer *layer, const dc_layer *owner, dc_torch_layer *out) {
    refuse(out, layer->batch_normalize != owner->batch_normalize, "share_index",
           "only one of the two layers has batch_normalize");
    refuse(out, dc_layer_int(layer, "xnor"), "xnor", "an xnor layer cannot share its weights");
    add_geometry(dc_step(out, "conv", "SharedConv2d"), unblurred(layer));
    out->note = "uses the weights, bias and batch norm of the layer that share_index names";
}

static void map_convolutional(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    dc_window window = layer->window;
    refuse_gpu_only(out, layer, "binary");
    refuse_gpu_only(out, layer, "coordconv");
    refuse(out, window.dilation != 1 && 2 * window.padding != window.size - 1, "dilation",
           "Darknet's output size leaves the dilation out, so it needs pad=1 and an odd size");
    refuse_overhang(out, layer);
    if (layer->shares < 0)
        add_own_convolution(layer, out);
    else
        add_shared_convolution(layer, dc_network_layer(network, layer->shares), out);
    /* calculate_binary_weights drops the activation of a layer whose output is only read for its sign. */
    if (!dc_layer_int(layer, "xnor") || !dc_layer_int(layer, "bin_output")) dc_activation_step(out, layer->activation);
    add_blur(layer, out);

    int pad = dc_layer_int(layer, "pad");
    dc_shape naive = convolved(layer, window, pad);
    if (pad && pad != window.pad_before && !same_shape(naive, layer->output)) out->naive_output = naive;
}

static void map_connected(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    dc_step(out, "flatten", "nn.Flatten");
    dc_torch_step *linear = dc_main_step(out, "linear", "nn.Linear");
    dc_arg_positional(linear, "in_features", (double)layer->input.c * layer->input.h * layer->input.w);
    dc_arg_positional(linear, "out_features", layer->output.c);
    dc_arg_bool(linear, "bias", !layer->batch_normalize)->implied = !layer->batch_normalize;
    if (layer->batch_normalize) add_norm(out, "nn.BatchNorm1d", layer->output.c, 0.05);
    dc_activation_step(out, layer->activation);
    dc_torch_step *unflatten = dc_step(out, "unflatten", "nn.Unflatten");
    dc_arg_positional(unflatten, "dim", 1);
    dc_arg_shape(unflatten, "unflattened_size", layer->output);
}

static void map_local(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    int pixels = dc_layer_int(layer, "pad"); /* forward_local_layer gives im2col the flag itself. */
    dc_window window = layer->window;
    window.dilation = 1;
    refuse(out, !same_shape(convolved(layer, window, pixels), layer->output), "pad",
           "Darknet pads [local] by one pixel but sizes its output for size/2, so it needs size=3");
    dc_torch_step *local = dc_step(out, "conv", "LocalConv2d");
    dc_arg_positional(local, "in_channels", layer->input.c);
    dc_arg_shape(local, "out_shape", layer->output);
    dc_arg_number(local, "kernel_size", window.size);
    dc_arg_number(local, "stride", window.stride_h);
    dc_arg_number(local, "padding", pixels);
    dc_activation_step(out, layer->activation);
}

/* PyTorch's pools pad evenly, by up to half the window. At stride 2, ceil_mode adds the odd pixel on the far side. */
static bool pool_can_pad(dc_window window) {
    bool even = window.pad_before == window.pad_after;
    bool ceiling = window.stride_h == 2 && window.stride_w == 2 && window.padding < window.size;
    return window.pad_before <= window.size / 2 && (even || ceiling);
}

static dc_torch_step *add_pool(dc_torch_layer *out, const char *module, dc_window window) {
    dc_torch_step *pool = dc_main_step(out, "pool", module);
    dc_arg_hw(pool, "kernel_size", window.size, window.size);
    dc_arg_hw(pool, "stride", window.stride_h, window.stride_w);
    bool pads = pool_can_pad(window), odd = pads && window.pad_before != window.pad_after;
    dc_arg_hw(pool, "padding", pads ? window.pad_before : 0, pads ? window.pad_before : 0);
    dc_arg_flag(pool, "ceil_mode", odd);
    if (odd) out->note = "uneven padding: ceil_mode gives the extra pixel at the right and the bottom";
    return pool;
}

static void add_padding(dc_torch_step *step, dc_window window) {
    dc_arg_tuple(step, "padding", 4, (int[]){window.pad_before, window.pad_after, window.pad_before, window.pad_after});
}

static void refuse_empty_windows(dc_torch_layer *out, dc_window window) {
    refuse(out, window.padding < 0 || window.pad_after >= window.size, "padding",
           "the padding is negative, or so wide that a window can miss the input");
}

static void map_maxpool(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    refuse_gpu_only(out, layer, "maxpool_zero_nonmax");
    if (dc_layer_int(layer, "maxpool_depth")) {
        refuse_gpu_only(out, layer, "antialiasing");
        refuse(out, layer->output.c > layer->input.c, "out_channels", "the input has fewer channels than that");
        dc_arg_positional(dc_step(out, "pool", "DepthMaxPool"), "out_channels", layer->output.c);
        return;
    }
    dc_window window = unblurred(layer);
    refuse_overhang(out, layer);
    refuse_empty_windows(out, window);
    if (!pool_can_pad(window)) {
        dc_torch_step *pad = dc_step(out, "pad", "nn.ConstantPad2d");
        add_padding(pad, window);
        dc_arg_number(pad, "value", -INFINITY);
        out->note = "no single module does this: MaxPool2d cannot take uneven or wide padding, so pad with -inf first";
    }
    add_pool(out, "nn.MaxPool2d", window);
    add_blur(layer, out);
}

static void map_local_avgpool(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    dc_window window = layer->window;
    refuse_overhang(out, layer);
    refuse_empty_windows(out, window);
    if (pool_can_pad(window)) {
        dc_arg_bool(add_pool(out, "nn.AvgPool2d", window), "count_include_pad", false);
        return;
    }
    dc_torch_step *pool = dc_step(out, "pool", "LocalAvgPool2d");
    dc_arg_number(pool, "kernel_size", window.size);
    dc_arg_tuple(pool, "stride", 2, (int[]){window.stride_h, window.stride_w});
    add_padding(pool, window);
    out->note = "no single module does this: AvgPool2d cannot take uneven or wide padding";
}

static void map_avgpool(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network, (void)layer;
    dc_arg_positional(dc_step(out, "pool", "nn.AdaptiveAvgPool2d"), "output_size", 1);
}

static void map_upsample(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    int stride = dc_layer_int(layer, "stride");
    if (stride < 0) {
        refuse(out, layer->input.w % stride != 0 || layer->input.h % stride != 0, "stride",
               "the stride does not divide the input, and Darknet then mixes up the rows");
        dc_torch_step *pool = dc_step(out, "pool", "nn.AvgPool2d");
        dc_arg_hw(pool, "kernel_size", -stride, -stride);
        dc_arg_number(pool, "divisor_override", 1);
        out->note = "a negative stride sums each block";
    } else {
        dc_torch_step *upsample = dc_step(out, "upsample", "nn.Upsample");
        dc_arg_number(upsample, "scale_factor", stride);
        dc_arg_string(upsample, "mode", "nearest");
    }
    double scale = dc_layer_float(layer, "scale");
    if (scale != 1) dc_arg_positional(dc_step(out, "scale", "Scale"), "factor", scale);
}

static void map_reorg(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    long long stride = dc_layer_int(layer, "stride");
    bool reverse = dc_layer_int(layer, "reverse"), old = layer->type == DC_LAYER_REORG;
    /* The channels are divided by stride^2 once for the shape, and again where reorg_cpu is given the wrong one. */
    int channels = reverse && !old ? layer->output.c : layer->input.c;
    refuse(out, (old || reverse) && (channels % (stride * stride) != 0 || layer->input.c % (stride * stride) != 0),
           "stride", "Darknet cannot split this many channels at this stride");
    refuse(out, !reverse && (layer->input.h % stride != 0 || layer->input.w % stride != 0), "stride",
           "the stride does not divide the input, and Darknet then mixes up the rows");
    dc_torch_step *reorg = dc_step(out, "reorg", old ? "Reorg" : "Reorg3d");
    dc_arg_number(reorg, "stride", (double)stride);
    dc_arg_flag(reorg, "reverse", reverse);
    out->note = "no single module does this: PixelUnshuffle and PixelShuffle order the values differently";
}

static void map_crop(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    dc_torch_step *crop = dc_step(out, "crop", "Crop");
    dc_arg_tuple(crop, "size", 2, (int[]){layer->output.h, layer->output.w});
    dc_arg_bool(crop, "flip", dc_layer_int(layer, "flip"));
    dc_arg_bool(crop, "rescale", !dc_layer_int(layer, "noadjust"));
}

static void map_route(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    int groups = dc_layer_int(layer, "groups");
    for (int i = 0; i < layer->source_count; i++)
        refuse(out, source_shape(network, layer, i).c % groups != 0, "groups",
               "groups does not divide the channels of every source");
    dc_torch_step *route = dc_step(out, "route", "Route");
    dc_arg_optional(route, "groups", groups, 1);
    dc_arg_number(route, "group_id", dc_layer_int(layer, "group_id"))->implied = groups == 1;
    if (groups > 1) out->note = "torch.cat along channels, of one chunk from each source";
    if (groups == 1 && layer->source_count > 1) out->note = "torch.cat along channels";
}

static const char *weights_normalization(const dc_layer *layer) {
    const char *key = "weights_normalization";
    if (is(layer, key, "softmax")) return "softmax";
    return is(layer, key, "relu") || is(layer, key, "avg_relu") ? "relu" : "none";
}

static void map_shortcut(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    for (int i = 0; i < layer->source_count; i++) {
        dc_shape from = source_shape(network, layer, i), to = layer->output;
        if (same_shape(from, to)) continue;
        refuse(out, from.w < to.w || from.w / to.w != from.h / to.h, "from",
               "the source's size is not a multiple of this layer's");
        out->note = "a source of another shape is sampled at a stride, then cropped or zero-padded";
    }
    dc_torch_step *sum = dc_step(out, "add", layer->tensor_count ? "WeightedShortcut" : "Shortcut");
    if (layer->tensor_count) {
        int inputs = layer->source_count + 1;
        dc_arg_number(sum, "inputs", inputs);
        dc_arg_number(sum, "channels", (double)layer->tensors[0].count / inputs);
        dc_arg_string(sum, "normalization", weights_normalization(layer));
    }
    dc_activation_step(out, layer->activation);
}

static void map_product(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    dc_shape from = source_shape(network, layer, 0), factor = from;
    if (layer->type == DC_LAYER_SCALE_CHANNELS)
        factor = dc_layer_int(layer, "scale_wh") ? (dc_shape){1, from.h, from.w} : (dc_shape){from.c, 1, 1};
    refuse(out, !same_shape(layer->input, factor), "from", "the two inputs' shapes do not match");
    dc_step(out, "multiply", "Multiply");
    dc_activation_step(out, layer->activation);
}

static void map_activation(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    dc_activation_step(out, layer->activation);
    if (!out->step_count) dc_step(out, "act", "nn.Identity");
}

static void map_batchnorm(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    add_norm(out, "nn.BatchNorm2d", layer->output.c, 0.1);
}

static void map_normalization(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    refuse(out, dc_layer_int(layer, "size") / 2 > layer->input.c, "size", "half the window is more than the channels");
    dc_torch_step *norm = dc_step(out, "norm", "ResponseNorm");
    static const char *const keys[] = {"size", "alpha", "beta", "kappa"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        dc_arg_number(norm, keys[i], dc_layer_float(layer, keys[i]));
    out->note = "no single module does this: LocalResponseNorm divides alpha by size, and sums other channels";
}

static void map_dropout(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    dc_arg_positional(dc_step(out, "dropout", "nn.Dropout"), "p", dc_layer_float(layer, "probability"));
}

static void map_implicit(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    dc_torch_step *implicit = dc_step(out, "constant", "Implicit");
    dc_arg_number(implicit, "filters", layer->output.c);
    dc_arg_number(implicit, "atoms", layer->output.h);
    dc_arg_number(implicit, "mean", dc_layer_float(layer, "mean"));
    dc_arg_number(implicit, "std", dc_layer_float(layer, "std"));
}

static void map_yolo(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    bool gaussian = layer->type == DC_LAYER_GAUSSIAN_YOLO;
    const double *mask = NULL;
    for (int i = dc_layer_list(layer, "mask", &mask); i-- > 0;)
        refuse(out, mask[i] < 0 || mask[i] >= dc_layer_int(layer, "num"), "mask", "its mask points past the anchors");
    dc_torch_step *head = dc_step(out, "head", gaussian ? "GaussianYolo" : "Yolo");
    dc_arg_anchors(head, layer);
    dc_arg_optional(head, "scale_x_y", dc_layer_float(layer, "scale_x_y"), 1);
    if (gaussian)
        dc_arg_optional(head, "corner", is(layer, "yolo_point", "left_top") - is(layer, "yolo_point", "right_bottom"),
                        0);
    else
        dc_arg_flag(head, "new_coords", dc_layer_int(layer, "new_coords"));
}

static void refuse_tree(dc_torch_layer *out, const dc_layer *layer) {
    refuse(out, dc_layer_has(layer, "tree"), "tree", "a softmax over a tree of classes is not translated");
}

static void refuse_other_coords(dc_torch_layer *out, const dc_layer *layer) {
    refuse(out, dc_layer_int(layer, "coords") != 4, "coords", "Darknet decodes boxes only with coords=4");
}

static void map_region(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    refuse_tree(out, layer);
    refuse_other_coords(out, layer);
    dc_torch_step *head = dc_step(out, "head", "Region");
    dc_arg_anchors(head, layer);
    dc_arg_bool(head, "softmax", dc_layer_int(layer, "softmax"));
    dc_arg_optional(head, "min_objectness", dc_layer_int(layer, "classfix") == -1 ? 0.5 : 0, 0);
}

static void map_detection(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    refuse_other_coords(out, layer);
    dc_torch_step *head = dc_step(out, "head", "Detection");
    dc_arg_number(head, "side", dc_layer_int(layer, "side"));
    dc_arg_number(head, "boxes", dc_layer_int(layer, "num"));
    dc_arg_bool(head, "softmax", dc_layer_int(layer, "softmax"));
    dc_arg_bool(head, "sqrt", dc_layer_int(layer, "sqrt"));
}

static void map_softmax(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network;
    refuse_tree(out, layer);
    refuse_gpu_only(out, layer, "spatial");
    int groups = dc_layer_int(layer, "groups");
    double temperature = dc_layer_float(layer, "temperature");
    if (groups == 1 && temperature == 1 && layer->input.h == 1 && layer->input.w == 1) {
        dc_arg_number(dc_step(out, "head", "nn.Softmax"), "dim", 1);
        return;
    }
    dc_torch_step *head = dc_step(out, "head", "FlatSoftmax");
    dc_arg_optional(head, "groups", groups, 1);
    dc_arg_optional(head, "temperature", temperature, 1);
}

static void map_loss(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network, (void)layer;
    out->note = "a training loss, with no part in the forward pass";
}

static void map_recurrent(const dc_network *network, const dc_layer *layer, dc_torch_layer *out) {
    (void)network, (void)layer;
    out->refusal = "recurrent layers are not translated: Darknet's cells differ from PyTorch's";
}

static mapper *const mappers[DC_LAYER_TYPE_COUNT] = {
    [DC_LAYER_CONVOLUTIONAL] = map_convolutional,
    [DC_LAYER_CONNECTED] = map_connected,
    [DC_LAYER_LOCAL] = map_local,
    [DC_LAYER_MAXPOOL] = map_maxpool,
    [DC_LAYER_LOCAL_AVGPOOL] = map_local_avgpool,
    [DC_LAYER_AVGPOOL] = map_avgpool,
    [DC_LAYER_UPSAMPLE] = map_upsample,
    [DC_LAYER_REORG] = map_reorg,
    [DC_LAYER_REORG3D] = map_reorg,
    [DC_LAYER_CROP] = map_crop,
    [DC_LAYER_ROUTE] = map_route,
    [DC_LAYER_SHORTCUT] = map_shortcut,
    [DC_LAYER_SCALE_CHANNELS] = map_product,
    [DC_LAYER_SAM] = map_product,
    [DC_LAYER_ACTIVATION] = map_activation,
    [DC_LAYER_EMPTY] = map_activation,
    [DC_LAYER_BATCHNORM] = map_batchnorm,
    [DC_LAYER_NORMALIZATION] = map_normalization,
    [DC_LAYER_DROPOUT] = map_dropout,
    [DC_LAYER_IMPLICIT] = map_implicit,
    [DC_LAYER_RNN] = map_recurrent,
    [DC_LAYER_GRU] = map_recurrent,
    [DC_LAYER_LSTM] = map_recurrent,
    [DC_LAYER_CRNN] = map_recurrent,
    [DC_LAYER_CONV_LSTM] = map_recurrent,
    [DC_LAYER_HISTORY] = map_recurrent,
    [DC_LAYER_YOLO] = map_yolo,
    [DC_LAYER_GAUSSIAN_YOLO] = map_yolo,
    [DC_LAYER_REGION] = map_region,
    [DC_LAYER_DETECTION] = map_detection,
    [DC_LAYER_SOFTMAX] = map_softmax,
    [DC_LAYER_COST] = map_loss,
    [DC_LAYER_CONTRASTIVE] = map_loss,
};

static bool shapes_known(const dc_network *network, const dc_layer *layer) {
    bool joins = layer->type == DC_LAYER_SHORTCUT || layer->type == DC_LAYER_SCALE_CHANNELS ||
                 layer->type == DC_LAYER_SAM || layer->type == DC_LAYER_ROUTE;
    bool known =
        layer->output.c > 0 && (layer->input.c > 0 || !dc_takes_previous(layer)) && (layer->source_count > 0 || !joins);
    for (int i = 0; known && i < layer->source_count; i++) known = source_shape(network, layer, i).c > 0;
    return known;
}

dc_status dc_torch_map(const dc_network *network, int index, dc_torch_layer *out) {
    const dc_layer *layer = index < 0 ? NULL : dc_network_layer(network, index);
    if (!layer) return DC_INVALID;
    *out = (dc_torch_layer){0};
    if (!refuse(out, !mappers[layer->type], NULL, "Darknet has no such layer") &&
        !refuse(out, !shapes_known(network, layer), NULL, "its shape is not known"))
        mappers[layer->type](network, layer, out);
    if (out->refusal) *out = (dc_torch_layer){.refusal = out->refusal, .refused_key = out->refused_key};
    return DC_OK;
}
