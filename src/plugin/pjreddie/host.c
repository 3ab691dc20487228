/* The plugin for pjreddie's original Darknet, as Debian packages it: its convolutional layers, on the CPU. */
#include "plugin/optimiser.h"
#include "plugin/plugin.h"
#include "plugin/view.h"

#include <darkconv/darknet.h>
#include <darknet.h>
#include <math.h>

/* This host normalises by sqrt(variance) + 1e-6, and moves the rolling statistics by 0.01. Training takes the square
 * of that epsilon inside the root, which has a derivative everywhere and differs by at most 1e-6 / deviation. */
static const float EPSILON_OUTSIDE_ROOT = 1e-6F, EPSILON = 1e-12F, ROLLING_RATE = 0.01F;

static dc_activation activation_of(const layer *l) {
    static const dc_activation ours[] = {
        [LOGISTIC] = DC_LOGISTIC, [RELU] = DC_RELU,       [RELIE] = DC_RELIE, [LINEAR] = DC_LINEAR, [RAMP] = DC_RAMP,
        [TANH] = DC_TANH,         [PLSE] = DC_PLSE,       [LEAKY] = DC_LEAKY, [ELU] = DC_ELU,       [LOGGY] = DC_LOGGY,
        [STAIR] = DC_STAIR,       [HARDTAN] = DC_HARDTAN, [LHTAN] = DC_LHTAN, [SELU] = DC_SELU};
    return ours[l->activation];
}

static dc_conv_view view_of(const layer *l, const network *net) {
    dc_conv_view view = {.index = net->index,
                         .training = net->train,
                         .shape = {DC_VIEW_SHAPE(l), .batch = l->batch, .stride_y = l->stride, .stride_x = l->stride,
                                   .padding_y = l->pad, .padding_x = l->pad},
                         .block.activation = activation_of(l),
                         .block.rolling_rate = ROLLING_RATE,
                         .block.epsilon = EPSILON,
                         DC_VIEW_BUFFERS(l)};
    if (l->batch_normalize && !net->train) {
        /* Inference is this host's exactly. Only stock's backward pass has a use for variance_delta. */
        for (int i = 0; i < l->n; i++) {
            float deviation = sqrtf(l->rolling_variance[i]) + EPSILON_OUTSIDE_ROOT;
            l->variance_delta[i] = deviation * deviation - EPSILON;
        }
        view.block.rolling_variance = l->variance_delta;
    }
    return view;
}

static void forward(layer l, network net) {
    /* Stock has an `x` only with batch norm. `l` is a copy: the network has the layer itself. */
    if (l.activation != LINEAR) dc_reserve(&net.layers[net.index].x, (size_t)l.batch * l.outputs, net.index);
    l.x = net.layers[net.index].x;
    dc_conv_view view = view_of(&l, &net);
    dc_view_forward(&view, net.input, l.output);
}

static void backward(layer l, network net) {
    dc_conv_view view = view_of(&l, &net);
    dc_view_backward(&view, net.input, l.delta, net.delta, DC_ACCUMULATE);
}

static void update(layer l, update_args a) {
    dc_optimiser optimiser = {.sgd = {.rate = a.learning_rate * l.learning_rate_scale,
                                      .momentum = a.momentum,
                                      .decay = a.decay,
                                      .batch = a.batch},
                              .adam = a.adam,
                              .beta1 = a.B1,
                              .beta2 = a.B2,
                              .epsilon = a.eps,
                              .step = a.t,
                              .clip = l.clip};
    dc_optimiser_step(&optimiser, &DC_PARAMETERS(&l, l.nweights, l.n));
}

DC_HOOK(void, free_layer, (layer l)) {
    if (dc_plugin_enabled() && l.type == CONVOLUTIONAL) dc_free_small_moments(&DC_PARAMETERS(&l, 0, 0));
    DC_STOCK(free_layer)(l);
}

void dc_darknet_attach(network *net) {
    if (!dc_plugin_enabled()) return;
    int total = 0, ours = 0;
    for (layer *l = net->layers; l < net->layers + net->n; l++) {
        if (l->type == CRNN) dc_notice("[crnn] stays with stock in this Darknet");
        if (l->type != CONVOLUTIONAL) continue;
        total++;
        if (l->binary || l->xnor) {
            dc_notice(DC_BINARY_NOTICE);
            continue;
        }
        ours++;
        DC_PREFER_HUGE_PAGES(l);
        l->forward = forward;
        l->backward = backward;
        l->update = update;
    }
    dc_announce(ours, total);
}
