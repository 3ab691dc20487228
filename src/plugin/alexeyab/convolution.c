/* Darknet's convolutional layer on ours: block, then normalize_channels, excitation and blur where it has them. */
#include "plugin/alexeyab/convolution.h"

#include "plugin/alexeyab/epilogue.h"
#include "plugin/alexeyab/lodging.h"
#include "plugin/alexeyab/update.h"
#include "plugin/view.h"

dc_conv_shape dc_conv_shape_of(const layer *l, int batch) {
    return (dc_conv_shape){DC_VIEW_SHAPE(l),
                           .batch = batch,
                           .stride_y = l->stride_y,
                           .stride_x = l->stride_x,
                           .padding_y = l->pad * l->dilation,
                           .padding_x = l->pad * l->dilation,
                           .dilation = l->dilation};
}

/* The output before any blur. */
static dc_maps maps_of(const layer *l) {
    const layer *blur = l->antialiasing ? l->input_layer : NULL;
    return (dc_maps){l->batch, l->n, blur ? blur->h : l->out_h, blur ? blur->w : l->out_w};
}

static size_t values_in(dc_maps maps) { return (size_t)maps.batch * maps.channels * maps.height * maps.width; }

static bool normalizes_channels(const layer *l) {
    dc_activation unused;
    return !dc_host_activation(l->activation, &unused);
}

/* A frozen layer has no delta, or no backward pass: it runs as at inference, and its statistics stay. */
static bool has_backward(const layer *l) { return l->delta && !l->onlyforward; }

static bool keeps_z(const layer *l) {
    return l->batch_normalize || (l->activation != LINEAR && !normalizes_channels(l));
}

static size_t kept_values(const layer *l) { return has_backward(l) ? values_in(maps_of(l)) * l->steps : 0; }

static bool is_reserved(const layer *l) {
    return (!keeps_z(l) || dc_holds(l->x, kept_values(l))) &&
           (!normalizes_channels(l) || dc_holds(l->activation_input, kept_values(l)));
}

void dc_conv_reserve(layer *l) {
    if (keeps_z(l)) dc_reserve(&l->x, kept_values(l), l->index);
    if (normalizes_channels(l)) dc_reserve(&l->activation_input, kept_values(l), l->index);
    /* Stock has one set of batch statistics for all the layers that share weights, and for all time steps. */
    if (l->share_layer && l->mean == l->share_layer->mean) l->mean = l->variance = NULL;
    if (!l->batch_normalize || !has_backward(l)) return;
    dc_reserve(&l->mean, (size_t)l->n * l->steps, l->index);
    dc_reserve(&l->variance, (size_t)l->n * l->steps, l->index);
}

/* Freeing a large block makes glibc serve later ones from its heap, where calloc() touches pages that nobody uses. */
static void release(float **buffer) {
    float *shrunk = *buffer ? realloc(*buffer, 1) : NULL;
    free(shrunk ? shrunk : *buffer);
    *buffer = NULL;
}

void dc_conv_shed(layer *l) {
    release(&l->x_norm);
    if (!normalizes_channels(l)) release(&l->activation_input);
}

static dc_conv_view view_of(const layer *l, const network_state *state) {
    dc_conv_view view = {.index = l->index,
                         .training = state->train && has_backward(l),
                         .shape = dc_conv_shape_of(l, l->batch),
                         .block.rolling_rate = 0.1F,
                         .block.epsilon = 1e-5F,
                         DC_VIEW_BUFFERS(l)};
    if (!dc_host_activation(l->activation, &view.block.activation)) view.block.activation = DC_LINEAR;
    if (!keeps_z(l)) view.saved.z = NULL;
    if (dc_never_learns(l)) view.gradients = (dc_block_gradients){0};

    dc_maps maps = maps_of(l);
    int height = dc_conv_out_height(&view.shape), width = dc_conv_out_width(&view.shape);
    if (height != maps.height || width != maps.width)
        dc_fatal("layer %d makes %dx%d outputs where Darknet has room for %dx%d: %s", l->index, width, height,
                 maps.width, maps.height,
                 l->antialiasing ? "resizing an antialiased layer needs the plugin preloaded or linked in"
                                 : "check its size, padding and dilation");
    if (l->batch_normalize && !l->scales)
        dc_fatal("layer %d has batch norm, but shares weights that have none", l->index);
    return view;
}

void dc_conv_forward(const layer *l, const network_state *state) {
    dc_conv_view view = view_of(l, state);
    float *y = normalizes_channels(l) && has_backward(l) ? l->activation_input : l->output;
    if (view.training)
        dc_lodging_forward(l, state, &view, y);
    else
        dc_view_forward(&view, state->input, y);
    if (normalizes_channels(l)) dc_normalize_channels(l->activation, maps_of(l), y, l->output);
    if (l->assisted_excitation && state->train) dc_excite(l, state, maps_of(l), l->output);
    if (l->antialiasing) dc_blur_forward(l);
}

void dc_conv_backward(const layer *l, const network_state *state) {
    if (!has_backward(l)) dc_fatal("layer %d was loaded for inference, so it has no backward pass", l->index);
    dc_conv_view view = view_of(l, state);
    if (l->antialiasing) dc_blur_backward(l);
    if (l->assisted_excitation && state->train) dc_excite(l, state, maps_of(l), l->delta);
    if (normalizes_channels(l))
        dc_normalize_channels_backward(l->activation, maps_of(l), l->activation_input, l->delta);
    dc_write dx_mode = DC_CONV_OVERWRITES(l) ? DC_OVERWRITE : DC_ACCUMULATE;
    if (view.training)
        dc_lodging_backward(l, state, &view, dx_mode);
    else
        dc_view_backward(&view, state->input, l->delta, state->delta, dx_mode);
}

void dc_conv_update(const layer *l, dc_sgd sgd) {
    if (!l->share_layer) dc_update_parameters(l, l->nweights, l->n, sgd); /* The owner makes the one update. */
}

/* Fusing batch norm frees `x`, and a resize may pass our hook by. `l` is a copy: the network has the layer itself.
 * The -map network shares these buffers, but at batch 1 it never has to grow them. */
static void reserve_in_network(layer *l, const network_state *state) {
    layer *original = state->net.layers && l->index < state->net.n ? &state->net.layers[l->index] : NULL;
    if (!original || original->output != l->output) dc_fatal("layer %d has outgrown its buffers", l->index);
    dc_conv_reserve(original);
    l->x = original->x;
    l->activation_input = original->activation_input;
}

static void forward(layer l, network_state state) {
    if (l.steps == 1 && !is_reserved(&l)) reserve_in_network(&l, &state);
    dc_conv_forward(&l, &state);
}

static void backward(layer l, network_state state) { dc_conv_backward(&l, &state); }

static void update(layer l, int batch, float rate, float momentum, float decay) {
    dc_conv_update(&l, (dc_sgd){.rate = rate, .momentum = momentum, .decay = decay, .batch = batch});
}

void dc_conv_adopt(layer *l) {
    l->forward = forward;
    l->backward = backward;
    l->update = update;
    if (dc_host_on_gpu(l)) return;
    if (l->antialiasing && l->outputs != l->input_layer->outputs) dc_blur_fit(l);
    dc_conv_shed(l);
    dc_conv_reserve(l);
}
