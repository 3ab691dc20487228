#include "engine/twin.h"

#include "base/random.h"
#include "block/reference.h"
#include "conv/reference.h"

#include <check.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const twin_array_names[TWIN_ARRAYS] = {"weights", "biases", "scales", "rolling_mean", "rolling_variance"};

/* Float32 runs may differ from the twin by about a tenth of these, so nearer calls than this may go either way. */
static const double WIDE_MARGIN = 1e-4, NARROW_MARGIN = 1e-5;

static double *zeros(size_t count) {
    double *values = calloc(count + 1, sizeof *values);
    if (!values) abort();
    return values;
}

static size_t area_of(dc_shape shape) { return (size_t)shape.h * (size_t)shape.w; }
static size_t volume_of(dc_shape shape) { return (size_t)shape.c * area_of(shape); }

static void create_layer(twin_layer *l, const dc_layer *cfg, int batch) {
    l->cfg = cfg;
    l->count = volume_of(cfg->output) * (size_t)batch;
    double **maps[] = {&l->raw, &l->normalised, &l->z, &l->y, &l->delta, &l->injected, &l->mask};
    for (size_t i = 0; i < sizeof maps / sizeof *maps; i++) *maps[i] = zeros(l->count);
    l->deviation = zeros((size_t)cfg->output.c);
    for (int a = 0; a < TWIN_ARRAYS; a++) {
        twin_tensor *tensor = &l->tensors[a];
        for (int k = 0; k < cfg->tensor_count; k++)
            if (strcmp(cfg->tensors[k].name, twin_array_names[a]) == 0) tensor->count = (size_t)cfg->tensors[k].count;
        tensor->start = zeros(tensor->count);
        tensor->after = zeros(tensor->count);
        tensor->updates = zeros(tensor->count);
    }
}

twin *twin_create(const dc_network *network, int batch) {
    twin *net = calloc(1, sizeof *net);
    twin_layer *layers = calloc((size_t)dc_network_size(network) + 1, sizeof *layers);
    if (!net || !layers) abort();
    *net = (twin){.batch = batch, .count = dc_network_size(network), .layers = layers + 1};
    for (int i = -1; i < net->count; i++) {
        const dc_layer *cfg = dc_network_layer(network, i);
        create_layer(&net->layers[i], cfg, batch);
        if (cfg->type == DC_LAYER_COST && volume_of(cfg->output) > net->truth_floats)
            net->truth_floats = volume_of(cfg->output);
    }
    net->truth = zeros(net->truth_floats * (size_t)batch);
    return net;
}

void twin_destroy(twin *net) {
    for (twin_layer *l = net->layers - 1; l < net->layers + net->count; l++) {
        double *arrays[] = {l->raw, l->normalised, l->z, l->y, l->delta, l->injected, l->mask, l->deviation};
        for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) free(arrays[i]);
        for (int a = 0; a < TWIN_ARRAYS; a++) {
            free(l->tensors[a].start);
            free(l->tensors[a].after);
            free(l->tensors[a].updates);
        }
    }
    free(net->layers - 1);
    free(net->truth);
    free(net);
}

static void draw(double *values, size_t count, double centre, double spread, uint64_t *random) {
    for (size_t i = 0; i < count; i++) values[i] = (float)(centre + spread * (2 * dc_random(random) - 1));
}

/* No weight is near zero: batch norm after a lone tiny one would magnify rounding. */
static void draw_filters(const twin_tensor *weights, int filters, uint64_t *random) {
    double size = sqrt(filters / (double)weights->count);
    draw(weights->start, weights->count, size, 0.7 * size, random);
    for (size_t i = 0; i < weights->count; i++)
        if (dc_random(random) < 0.5) weights->start[i] *= -1;
}

void twin_draw(twin *net, uint64_t *random) {
    draw(net->layers[-1].y, net->layers[-1].count, 0.2, 1.5, random);
    draw(net->truth, net->truth_floats * (size_t)net->batch, 0, 1, random);
    for (twin_layer *l = net->layers; l < net->layers + net->count; l++) {
        twin_tensor *t = l->tensors;
        if (l->cfg->type == DC_LAYER_SHORTCUT)
            draw(t[WEIGHTS].start, t[WEIGHTS].count, 0.8, 0.4, random);
        else if (t[WEIGHTS].count)
            draw_filters(&t[WEIGHTS], l->cfg->output.c, random);
        draw(t[BIASES].start, t[BIASES].count, 0, 0.5, random);
        draw(t[SCALES].start, t[SCALES].count, 1, 0.4, random);
        for (size_t c = 0; c < t[SCALES].count; c += 5) t[SCALES].start[c] *= -1;
        draw(t[ROLLING_MEAN].start, t[ROLLING_MEAN].count, 0, 0.3, random);
        draw(t[ROLLING_VARIANCE].start, t[ROLLING_VARIANCE].count, 1, 0.5, random);
    }
}

/* One layer's pass in one direction. Most layers are sums of inputs, so one walk serves both directions. */
typedef struct pass {
    twin *net;
    twin_layer *layer, *previous;
    twin_tensor *tensors; /* its own, or those that it shares */
    bool backward;
    double *draw; /* backward: the gradient at `raw` */
} pass;

static pass pass_of(twin *net, int index, bool backward) {
    twin_layer *l = &net->layers[index];
    twin_layer *owner = l->cfg->shares >= 0 ? &net->layers[l->cfg->shares] : l;
    return (pass){.net = net, .layer = l, .previous = l - 1, .tensors = owner->tensors, .backward = backward};
}

/* Output `to` gets `factor` times value `from` of a layer. */
static void connect(const pass *p, size_t to, const twin_layer *source, size_t from, double factor) {
    if (p->backward)
        source->delta[from] += factor * p->draw[to];
    else
        p->layer->raw[to] += factor * source->y[from];
}

static void learn(const pass *p, twin_array array, size_t index, double gradient) {
    if (p->backward && !p->layer->frozen.parameters) p->tensors[array].updates[index] += gradient;
}

typedef struct place {
    size_t image;
    int c, y, x;
} place;

static place place_of(dc_shape shape, size_t index) {
    return (place){.image = index / volume_of(shape),
                   .c = (int)(index / area_of(shape) % (size_t)shape.c),
                   .y = (int)(index / (size_t)shape.w % (size_t)shape.h),
                   .x = (int)(index % (size_t)shape.w)};
}

static size_t index_of(const twin_layer *l, size_t image, int c, int y, int x) {
    dc_shape shape = l->cfg->output;
    return image * volume_of(shape) + (size_t)c * area_of(shape) + (size_t)y * (size_t)shape.w + (size_t)x;
}

static void convolve(const pass *p) {
    const dc_layer *cfg = p->layer->cfg;
    const dc_window *window = &cfg->window;
    dc_conv_shape shape = {.batch = p->net->batch,
                           .channels = cfg->input.c,
                           .height = cfg->input.h,
                           .width = cfg->input.w,
                           .filters = cfg->output.c,
                           .groups = window->groups,
                           .size_y = window->size,
                           .size_x = window->size,
                           .stride_y = window->stride_h,
                           .stride_x = window->stride_w,
                           .padding_y = window->pad_before,
                           .padding_x = window->pad_before,
                           .dilation = window->dilation};
    twin_tensor *weights = &p->tensors[WEIGHTS];
    if (!p->backward) {
        dc_reference_conv(&shape, DC_FORWARD, p->previous->y, weights->start, p->layer->raw);
        return;
    }
    double *dx = zeros(p->previous->count), *dw = zeros(weights->count);
    dc_reference_conv(&shape, DC_BACKWARD_INPUT, dx, weights->start, p->draw);
    dc_reference_conv(&shape, DC_BACKWARD_WEIGHTS, p->previous->y, dw, p->draw);
    for (size_t i = 0; i < p->previous->count; i++) p->previous->delta[i] += dx[i];
    for (size_t i = 0; i < weights->count; i++) learn(p, WEIGHTS, i, dw[i]);
    free(dx);
    free(dw);
}

static void connect_weighted(const pass *p, size_t to, const twin_layer *source, size_t from, size_t weight) {
    connect(p, to, source, from, p->tensors[WEIGHTS].start[weight]);
    if (p->backward) learn(p, WEIGHTS, weight, p->draw[to] * source->y[from]);
}

static void connected(const pass *p, size_t to, place at) {
    size_t inputs = volume_of(p->previous->cfg->output);
    for (size_t i = 0; i < inputs; i++)
        connect_weighted(p, to, p->previous, at.image * inputs + i, (size_t)at.c * inputs + i);
}

/* The inputs in a pool's window, row by row. */
static size_t window_of(const pass *p, place at, size_t *inputs) {
    const dc_window *window = &p->layer->cfg->window;
    dc_shape in = p->previous->cfg->output;
    int top = at.y * window->stride_h - window->pad_before, left = at.x * window->stride_w - window->pad_before;
    size_t count = 0;
    for (int y = top; y < top + window->size; y++)
        for (int x = left; x < left + window->size; x++)
            if (y >= 0 && y < in.h && x >= 0 && x < in.w) inputs[count++] = index_of(p->previous, at.image, at.c, y, x);
    return count;
}

static void pool(const pass *p, size_t to, place at) {
    size_t inputs[13 * 13];
    size_t count = window_of(p, at, inputs);
    if (count == 0) abort();
    if (p->layer->cfg->type == DC_LAYER_LOCAL_AVGPOOL) {
        for (size_t i = 0; i < count; i++) connect(p, to, p->previous, inputs[i], 1.0 / (double)count);
        return;
    }
    const double *x = p->previous->y;
    size_t best = inputs[0];
    for (size_t i = 1; i < count; i++)
        if (x[inputs[i]] > x[best]) best = inputs[i];
    for (size_t i = 0; i < count; i++) {
        bool is_exact_tie = x[inputs[i]] == x[best] && (inputs[i] == best || x[best] == 0 || !p->net->has_plateau);
        p->net->fragile |= !is_exact_tie && x[inputs[i]] > x[best] - NARROW_MARGIN * (0.2 + fabs(x[best]));
    }
    connect(p, to, p->previous, best, 1);
}

static void average(const pass *p, size_t to) {
    size_t area = area_of(p->previous->cfg->output);
    for (size_t i = 0; i < area; i++) connect(p, to, p->previous, to * area + i, 1.0 / (double)area);
}

static void upsample(const pass *p, size_t to, place at) {
    int stride = dc_layer_int(p->layer->cfg, "stride");
    size_t from = index_of(p->previous, at.image, at.c, at.y / stride, at.x / stride);
    connect(p, to, p->previous, from, dc_layer_float(p->layer->cfg, "scale"));
}

static void route(const pass *p, size_t to, place at) {
    const dc_layer *cfg = p->layer->cfg;
    int groups = dc_layer_int(cfg, "groups"), group = dc_layer_int(cfg, "group_id");
    for (int k = 0; at.c >= 0; k++) {
        const twin_layer *source = &p->net->layers[cfg->sources[k]];
        int channels = source->cfg->output.c / groups;
        if (at.c < channels) connect(p, to, source, index_of(source, at.image, group * channels + at.c, at.y, at.x), 1);
        at.c -= channels;
    }
}

/* A source with other channels is cut, or padded with zeros. */
static void shortcut(const pass *p, size_t to, place at) {
    const dc_layer *cfg = p->layer->cfg;
    size_t per_source = p->tensors[WEIGHTS].count / (size_t)(cfg->source_count + 1);
    for (int k = 0; k <= cfg->source_count; k++) {
        const twin_layer *source = k == 0 ? p->previous : &p->net->layers[cfg->sources[k - 1]];
        if (at.c >= source->cfg->output.c) continue;
        size_t from = index_of(source, at.image, at.c, at.y, at.x);
        if (per_source)
            connect_weighted(p, to, source, from, (size_t)k * per_source + (size_t)at.c % per_source);
        else
            connect(p, to, source, from, 1);
    }
}

/* [sam] and [scale_channels]: the layer before is the gate. */
static void multiply(const pass *p, size_t to, place at) {
    const twin_layer *source = &p->net->layers[p->layer->cfg->sources[0]];
    dc_shape gate = p->previous->cfg->output;
    size_t from = index_of(p->previous, at.image, at.c % gate.c, at.y % gate.h, at.x % gate.w);
    connect(p, to, source, to, p->previous->y[from]);
    if (p->backward) connect(p, to, p->previous, from, source->y[to]);
}

static void cost(const pass *p, size_t to) {
    if (!p->net->training || volume_of(p->layer->cfg->output) != p->net->truth_floats) return;
    double error = p->net->truth[to] - p->previous->y[to];
    if (p->backward) {
        p->previous->delta[to] += dc_layer_float(p->layer->cfg, "scale") * error;
    } else {
        p->layer->raw[to] = error * error;
        p->net->loss += error * error;
    }
}

/* Between the inputs and `raw`. */
static void run_main_step(const pass *p) {
    const dc_layer *cfg = p->layer->cfg;
    if (cfg->type == DC_LAYER_CONVOLUTIONAL) {
        convolve(p);
        return;
    }
    for (size_t to = 0; to < p->layer->count; to++) {
        place at = place_of(cfg->output, to);
        switch (cfg->type) {
        case DC_LAYER_CONNECTED: connected(p, to, at); break;
        case DC_LAYER_MAXPOOL:
        case DC_LAYER_LOCAL_AVGPOOL: pool(p, to, at); break;
        case DC_LAYER_AVGPOOL: average(p, to); break;
        case DC_LAYER_UPSAMPLE: upsample(p, to, at); break;
        case DC_LAYER_ROUTE: route(p, to, at); break;
        case DC_LAYER_SHORTCUT: shortcut(p, to, at); break;
        case DC_LAYER_SAM:
        case DC_LAYER_SCALE_CHANNELS: multiply(p, to, at); break;
        case DC_LAYER_COST: cost(p, to); break;
        case DC_LAYER_DROPOUT: connect(p, to, p->previous, to, p->net->training ? p->layer->mask[to] : 1); break;
        case DC_LAYER_ACTIVATION:
        case DC_LAYER_BATCHNORM:
        case DC_LAYER_EMPTY: connect(p, to, p->previous, to, 1); break;
        default: ck_abort_msg("the twin has no [%s]", cfg->section);
        }
    }
}

static bool has_batch_norm(const dc_layer *cfg) { return cfg->batch_normalize || cfg->type == DC_LAYER_BATCHNORM; }
static bool uses_batch_statistics(const pass *p) { return p->net->training && !p->layer->frozen.statistics; }

static dc_activation activation_of(const dc_layer *cfg) {
    dc_activation activation = DC_LINEAR;
    if (cfg->activation && dc_activation_from_name(cfg->activation, &activation) != DC_OK) abort();
    return activation;
}

/* A channel's values, over the whole batch. */
static size_t channel_size(const twin_layer *l) { return l->count / (size_t)l->cfg->output.c; }
static size_t in_channel(const twin_layer *l, int c, size_t i) {
    size_t area = area_of(l->cfg->output);
    return index_of(l, i / area, c, 0, 0) + i % area;
}

static void normalise_channel(const pass *p, int c) {
    const twin_layer *l = p->layer;
    size_t size = channel_size(l);
    double *rolling_mean = &p->tensors[ROLLING_MEAN].after[c];
    double *rolling_variance = &p->tensors[ROLLING_VARIANCE].after[c];
    double mean = *rolling_mean, variance = *rolling_variance;
    if (uses_batch_statistics(p)) {
        mean = variance = 0;
        for (size_t i = 0; i < size; i++) mean += l->raw[in_channel(l, c, i)] / (double)size;
        for (size_t i = 0; i < size; i++) variance += pow(l->raw[in_channel(l, c, i)] - mean, 2) / (double)size;
        double rate = l->cfg->type == DC_LAYER_CONNECTED ? 0.05 : 0.1;
        *rolling_mean += rate * (mean - *rolling_mean);
        *rolling_variance += rate * (variance * (double)size / (double)(size - 1) - *rolling_variance);
        p->net->fragile |= variance < 1e-4 + 3e-3 * mean * mean;
    }
    l->deviation[c] = sqrt(variance + 1e-5);
    for (size_t i = 0; i < size; i++) {
        size_t at = in_channel(l, c, i);
        l->normalised[at] = (l->raw[at] - mean) / l->deviation[c];
    }
}

static bool is_near_kink(dc_activation activation, double z, double margin) {
    bool is_smooth = activation == DC_LINEAR || activation == DC_MISH || activation == DC_SWISH ||
                     activation == DC_LOGISTIC || activation == DC_TANH;
    if (is_smooth || z == 0) return false; /* an exact zero is exact in float32 too */
    return fabs(dc_reference_slope(activation, z - margin) - dc_reference_slope(activation, z + margin)) > 0.005;
}

/* Sets z, and returns whether any is near a kink. */
static bool shift_channel(const pass *p, int c, double margin) {
    const twin_layer *l = p->layer;
    dc_activation activation = activation_of(l->cfg);
    double bias = p->tensors[BIASES].count ? p->tensors[BIASES].start[c] : 0;
    bool near = false;
    for (size_t i = 0; i < channel_size(l); i++) {
        size_t at = in_channel(l, c, i);
        l->z[at] = bias + (has_batch_norm(l->cfg) ? p->tensors[SCALES].start[c] * l->normalised[at] : l->raw[at]);
        near |= is_near_kink(activation, l->z[at], margin);
    }
    return near;
}

static void forward_layer(const pass *p, bool avoid_kinks) {
    twin_layer *l = p->layer;
    memset(l->raw, 0, l->count * sizeof *l->raw);
    run_main_step(p);
    size_t width = (size_t)l->cfg->output.w;
    if (l->cfg->window.size > 1 && l->cfg->type != DC_LAYER_MAXPOOL)
        for (size_t i = width; i < l->count; i++)
            p->net->has_plateau |= l->raw[i] != 0 && (l->raw[i] == l->raw[i - 1] || l->raw[i] == l->raw[i - width]);
    bool moves_biases = avoid_kinks && l->tensors[BIASES].count;
    for (int c = 0; c < l->cfg->output.c; c++) {
        if (has_batch_norm(l->cfg)) normalise_channel(p, c);
        bool near = shift_channel(p, c, moves_biases ? WIDE_MARGIN : NARROW_MARGIN);
        for (int tries = 0; near && moves_biases && tries < 50; tries++) {
            l->tensors[BIASES].start[c] = (float)(l->tensors[BIASES].start[c] + 3 * WIDE_MARGIN);
            near = shift_channel(p, c, WIDE_MARGIN);
        }
        p->net->fragile |= near;
    }
    dc_activation activation = activation_of(l->cfg);
    for (size_t i = 0; i < l->count; i++) l->y[i] = dc_reference_activation(activation, l->z[i]);
}

void twin_forward(twin *net, bool avoid_kinks) {
    net->fragile = false;
    net->has_plateau = false;
    net->loss = 0;
    for (int i = 0; i < net->count; i++) {
        for (twin_tensor *t = net->layers[i].tensors; t < net->layers[i].tensors + TWIN_ARRAYS; t++)
            memcpy(t->after, t->start, t->count * sizeof *t->start);
        pass p = pass_of(net, i, false);
        forward_layer(&p, avoid_kinks);
    }
}

/* Turns a channel of `draw` from the gradient at z into that at `raw`. */
static void backward_channel(const pass *p, int c) {
    const twin_layer *l = p->layer;
    size_t size = channel_size(l);
    double sum = 0, weighted_sum = 0;
    for (size_t i = 0; i < size; i++) {
        size_t at = in_channel(l, c, i);
        sum += p->draw[at];
        weighted_sum += p->draw[at] * l->normalised[at];
    }
    learn(p, BIASES, (size_t)c, sum);
    if (!has_batch_norm(l->cfg)) return;
    learn(p, SCALES, (size_t)c, weighted_sum);
    for (size_t i = 0; i < size; i++) {
        size_t at = in_channel(l, c, i);
        if (uses_batch_statistics(p)) p->draw[at] -= (sum + weighted_sum * l->normalised[at]) / (double)size;
        p->draw[at] *= p->tensors[SCALES].start[c] / l->deviation[c];
    }
}

static void backward_layer(pass *p) {
    const twin_layer *l = p->layer;
    dc_activation activation = activation_of(l->cfg);
    p->draw = zeros(l->count);
    for (size_t i = 0; i < l->count; i++) {
        double z = l->z[i] == 0 ? -2e-6 : l->z[i]; /* at zero, Darknet's rectifiers have the slope of their left side */
        p->draw[i] = l->delta[i] * dc_reference_slope(activation, z);
    }
    for (int c = 0; p->tensors[BIASES].count && c < l->cfg->output.c; c++) backward_channel(p, c);
    run_main_step(p);
    free(p->draw);
}

void twin_backward(twin *net) {
    for (twin_layer *l = net->layers - 1; l < net->layers + net->count; l++) {
        memcpy(l->delta, l->injected, l->count * sizeof *l->delta);
        for (twin_tensor *t = l->tensors; t < l->tensors + TWIN_ARRAYS; t++)
            memset(t->updates, 0, t->count * sizeof *t->updates);
    }
    for (int i = net->count - 1; i >= 0; i--) {
        pass p = pass_of(net, i, true);
        if (!net->layers[i].frozen.gradient) backward_layer(&p);
    }
}
