/* Sliding windows: Darknet's rules for padding and output size, and the mistakes that people make with them. */
#include "model.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

static bool is_convolution(const dc_node *node) { return dc_find_key(node->section, "dilation"); }

static bool is_pool(const dc_node *node) {
    return node->layer.type == DC_LAYER_MAXPOOL || node->layer.type == DC_LAYER_LOCAL_AVGPOOL;
}

static int saturate(double value) { return (int)fmin(value, INT_MAX); }

/* `pad` is a switch that overrides `padding`; people take it for pixels, or set both. */
static int read_padding(dc_node *node, int size) {
    dc_source *source = &node->network->source;
    int pad = dc_int(node, "pad"), padding = dc_int(node, "padding"), stock = pad ? size / 2 : padding;
    bool both = pad && dc_layer_has(&node->layer, "padding");
    int meant = both ? padding : pad > 1 ? pad : stock;
    if (!dc_sure(node, "size") || !dc_sure(node, "pad") || !dc_sure(node, "padding")) return stock;
    if (both && meant != stock) {
        dc_complain(node, "padding", DC_CODE_PAD_OVERRIDES,
                    "pad=%d makes Darknet ignore padding=%d and pad by size/2 = %d; remove pad= to pad by %d, or "
                    "remove padding=",
                    pad, padding, stock, padding);
    } else if (pad > 1 && pad == (double)stock * dc_int(node, "dilation")) {
        dc_complain(node, "pad", DC_CODE_PAD_PIXELS | DC_HARMLESS,
                    "pad is a switch, not a number of pixels, though Darknet does pad this kernel by %d; write pad=1",
                    pad);
        dc_fix_number(node, "pad", 1);
        return stock;
    } else if (pad > 1 && !both) {
        dc_complain(node, "pad", DC_CODE_PAD_PIXELS,
                    "pad is a switch, not a number of pixels: Darknet pads by size/2 = %d. Write padding=%d for %d "
                    "pixels, or pad=1 to keep what Darknet does",
                    stock, pad, pad);
    }
    if (source->as_darknet || meant == stock) return stock;
    node->doubt |= DC_SETS_SIZE;
    return meant;
}

void dc_set_window(dc_node *node) {
    bool local = node->layer.type == DC_LAYER_LOCAL, per_axis = dc_find_key(node->section, "stride_x");
    if (!local && !is_pool(node) && !is_convolution(node)) return;
    dc_window *w = &node->layer.window;
    *w = (dc_window){.size = dc_int(node, "size"),
                     .stride_h = dc_int(node, per_axis ? "stride_y" : "stride"),
                     .stride_w = dc_int(node, per_axis ? "stride_x" : "stride"),
                     .dilation = 1,
                     .groups = 1,
                     .antialiasing = dc_int(node, "antialiasing") == 2 ? 2 : dc_int(node, "antialiasing") != 0};
    if (local || is_pool(node)) {
        w->padding = dc_int(node, local ? "pad" : "padding");
        int total = !local ? w->padding : w->padding ? w->size - 1 : 0;
        w->pad_before = total / 2;
        w->pad_after = total - total / 2;
        return;
    }
    if (w->size > 1) w->dilation = dc_int(node, "dilation");
    if (!dc_int(node, "xnor") && dc_int(node, "groups") > 1) w->groups = dc_int(node, "groups");
    w->padding = read_padding(node, w->size);
    w->pad_before = w->pad_after = saturate((double)w->padding * w->dilation);
}

static long long window_extent(const dc_node *node, int axis, long long input) {
    const dc_window *w = &node->layer.window;
    int stride = axis == DC_ROWS ? w->stride_h : w->stride_w, first_stride = w->antialiasing ? 1 : stride;
    long long extent;
    if (node->across_channels)
        extent = input;
    else if (w->dilation == 1) /* Darknet sizes a convolution as it does a pool. */
        extent = dc_pool_extent(input, w->size, first_stride, (long long)w->pad_before + w->pad_after);
    else if (node->network->source.as_darknet) /* Its formula leaves dilation out. */
        extent = dc_pool_extent(input, w->size, first_stride, 2LL * w->padding);
    else
        extent = dc_conv_extent(input + w->pad_before + w->pad_after, w->size, first_stride, 0, w->dilation);
    if (!w->antialiasing || !extent) return extent;
    return w->antialiasing == 2 ? dc_pool_extent(extent, 2, stride, 0) : dc_pool_extent(extent, 3, stride, 2);
}

long long dc_extent(const dc_node *node, int axis, long long input) {
    if (node->layer.window.size) return window_extent(node, axis, input);
    if (node->fixed[axis])
        return node->layer.type == DC_LAYER_CROP && input < node->fixed[axis] ? 0 : node->fixed[axis];
    return node->zoom > 0 ? input * node->zoom : node->zoom < 0 ? input / -(long long)node->zoom : input;
}

/* Up to two divisors of `count` beside `groups`, as advice. */
static const char *nearest_divisors(const dc_node *node, int count, int groups) {
    int below = 1, above = 0;
    for (int d = 1; d <= count / d; d++)
        for (int i = 0, divisor = d; i < 2 && count % d == 0; i++, divisor = count / d) {
            if (divisor < groups && divisor > below) below = divisor;
            if (divisor > groups && (!above || divisor < above)) above = divisor;
        }
    return above ? dc_text(node, "%d or %d", below, above) : dc_text(node, "%d", below);
}

static int common_divisor(int a, int b) {
    for (int rest; b; a = b, b = rest) rest = a % b;
    return a;
}

static void check_groups(dc_node *node) {
    const char *key = node->layer.type == DC_LAYER_CONVOLUTIONAL ? "filters" : "output";
    int groups = node->layer.window.groups, channels = node->in.channels, filters = dc_int(node, key);
    if (groups == 1 || !dc_sure(node, "groups") || !dc_sure(node, key)) return;
    bool known = dc_trusted(&node->in, DC_SETS_CHANNELS);
    if (known && channels % groups) {
        dc_complain(
            node, "groups", DC_CODE_GROUPS | (groups > channels ? DC_CRASHES : 0),
            "groups=%d does not divide the %d input channels, so Darknet never reads %d of them; %s", groups, channels,
            channels % groups,
            groups == filters
                ? dc_text(node, "a depthwise layer needs groups=%d and %s=%d", channels, key, channels)
                : dc_text(node, "use groups=%s", nearest_divisors(node, common_divisor(channels, filters), groups)));
    } else if (filters % groups) {
        dc_complain(
            node, key, DC_CODE_GROUPS,
            "groups=%d does not divide %s=%d, so Darknet never computes %d output channels; use %s=%.0f, or groups=%s",
            groups, key, filters, filters % groups, key, (double)filters - filters % groups + groups,
            nearest_divisors(node, common_divisor(known ? channels : filters, filters), groups));
    } else {
        return;
    }
    dc_doubt(node, DC_SETS_CHANNELS);
}

static void check_dilation(dc_node *node) {
    const dc_window *w = &node->layer.window;
    if (w->size == 1 && dc_int(node, "dilation") > 1)
        dc_complain(node, "dilation", DC_CODE_UNUSED_KEY, "Darknet ignores dilation where size=1; is the size right?");
    if (w->dilation == 1 || 2LL * w->padding == w->size - 1) return;
    dc_complain(node, "dilation", DC_CODE_DILATION,
                "with dilation=%d and a padding of %d, Darknet computes the wrong output size and scrambles or "
                "overruns the map: it multiplies the padding by the dilation itself, and is right only with an odd "
                "size and pad=1 (padding=%d)",
                w->dilation, w->padding, w->size / 2);
    dc_doubt(node, DC_SETS_SIZE);
}

static void check_padding(const dc_node *node) {
    const dc_window *w = &node->layer.window;
    const char *in = dc_size_text(node, &node->in), *out = dc_size_text(node, &node->out);
    if (is_pool(node)) {
        if (w->pad_after >= w->size)
            dc_complain(node, "padding", DC_CODE_PADDING,
                        "padding=%d leaves windows of size=%d with no pixel in them; the default, size-1, keeps the "
                        "map's size at stride 1",
                        w->padding, w->size);
        else if (w->stride_w == 1 && w->padding && 2LL * w->padding == w->size - 1)
            dc_complain(node, "padding", DC_CODE_PADDING,
                        "a pool's padding counts both sides together, so this turns %s into %s; for %d on each side, "
                        "write padding=%d",
                        in, out, w->padding, 2 * w->padding);
    } else if (w->size % 2 == 0 && dc_int(node, "pad") && is_convolution(node)) {
        dc_complain(node, "pad", DC_CODE_PADDING,
                    "pad=1 pads the even size=%d by %d on each side, which turns %s into %s, a pixel more than with an "
                    "odd size; use an odd size, or set padding= instead",
                    w->size, w->padding, in, out);
    } else if (w->size == 1 && is_convolution(node) &&
               (w->padding || (w->stride_w == 1 && w->stride_h > 1 && !w->antialiasing))) {
        dc_complain(node, w->padding ? "padding" : "stride_y", DC_CODE_DARKNET_FAULT,
                    "without darkconv's plugin, Darknet's CPU code gets a 1x1 convolution with %s wrong",
                    w->padding ? "padding" : "only stride_y above 1");
    }
}

/* The shorter side of the padded input. */
static long long room_for_window(const dc_node *node) {
    const dc_window *w = &node->layer.window;
    return (long long)fmin(node->in.extent[DC_ROWS], node->in.extent[DC_COLUMNS]) + w->pad_before + w->pad_after;
}

static void report_no_fit(const dc_node *node) {
    const dc_window *w = &node->layer.window;
    long long room = room_for_window(node);
    dc_complain(node, "size", DC_CODE_KERNEL_SIZE,
                "a %dx%d window does not fit the %s input with a padding of %d, so Darknet's output has no size and it "
                "crashes; use size=%lld or less, %s, or a larger input",
                w->size, w->size, dc_size_text(node, &node->in), w->padding, (room - 1) / w->dilation + 1,
                is_pool(node) ? "more padding" : "pad=1");
}

void dc_check_window(dc_node *node) {
    const dc_window *w = &node->layer.window;
    if (!w->size || node->across_channels) return;
    check_groups(node);
    if ((node->unknown | node->doubt) & DC_SETS_SIZE) return;
    check_dilation(node);
    if (node->doubt & DC_SETS_SIZE || !dc_trusted(&node->in, DC_SETS_SIZE)) return;
    if (!dc_extent(node, DC_ROWS, node->in.extent[DC_ROWS]) ||
        !dc_extent(node, DC_COLUMNS, node->in.extent[DC_COLUMNS])) {
        report_no_fit(node);
        return;
    }
    if (w->size > room_for_window(node))
        dc_complain(node, "size", DC_CODE_KERNEL_SIZE | DC_HARMLESS,
                    "a %dx%d window overhangs the %s input; Darknet gives one output there, from the part that it "
                    "covers",
                    w->size, w->size, dc_size_text(node, &node->in));
    check_padding(node);
    int stride = w->stride_h > w->stride_w ? w->stride_h : w->stride_w;
    if (stride % 2 && stride > (double)w->size * w->dilation && !w->antialiasing) /* odd, as kernels are */
        dc_complain(node, "stride", DC_CODE_STRIDE, "a stride of %d with size=%d skips pixels; are the two swapped?",
                    stride, w->size);
    bool recurrent = node->layer.type == DC_LAYER_CRNN || node->layer.type == DC_LAYER_CONV_LSTM;
    if (recurrent && dc_area(&node->in) != dc_area(&node->out)) {
        dc_complain(node, stride > 1 ? "stride" : "pad", DC_CODE_SHAPE_MISMATCH,
                    "[%s] feeds its state back, so it must keep the size of its %s input, or Darknet reads outside it; "
                    "use stride=1, pad=1 and an odd size",
                    node->section->name, dc_size_text(node, &node->in));
        node->doubt |= DC_SETS_SIZE;
    }
}
