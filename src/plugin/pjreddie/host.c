/* pjreddie's original Darknet, as Debian packages it, as a host. */
#include <darknet.h>

#include "plugin/plugin.h"
#include "plugin/structs.h"

#include <darkconv/darknet.h>
#include <limits.h>

static bool has_other_meaning(const layer *l) {
    switch (l->type) {
    case SHORTCUT: return l->alpha != 1 || l->beta != 1 || l->w != l->out_w || l->h != l->out_h;
    case REORG: return l->flatten || l->extra;
    case BATCHNORM: /* It does not save its biases. */
    case REGION:    /* Its output is in another order. */
    case CRNN: return true;
    default: return false;
    }
}

static void adjust_layer(const layer *l, dc_host_layer *out) {
    /* This host normalises by sqrt(variance) + 1e-6. Training takes the square of that epsilon inside the root, which
     * has a derivative everywhere and differs by at most 1e-6 / deviation. */
    out->batch_norm = (dc_batch_norm){.rolling_rate = 0.01F, .epsilon = 1e-12F, .root_epsilon = 1e-6F};
    out->stock_only = has_other_meaning(l);
    out->stock_loss = true;
    if (l->type == REORG) out->type = DC_LAYER_REORG;
    if (l->type == ROUTE) out->groups = 1;
    if (l->type == SHORTCUT) out->c = l->out_c; /* Its own is the source's. */

    /* Any stopbackward is for good, and the statistics before it still move. onlyforward does not stop a gradient. */
    out->stopbackward = l->stopbackward ? INT_MAX : 0;
    out->onlyforward = 0;
    out->x = out->x_norm = NULL; /* They stay: this host's inference uses them too. */
}

static dc_host_call call_of(layer *l, const network *net) {
    return (dc_host_call){.adapted = dc_host_adapted(l),
                          .layer = l,
                          .state = net,
                          .network = net,
                          .output = l->output,
                          .delta = l->delta,
                          .input = net->input,
                          .input_delta = net->delta,
                          .truth = net->truth,
                          .train = net->train};
}

static void forward(layer l, network net) {
    dc_host_call call = call_of(&l, &net);
    dc_adapter_forward(&call);
}

static void backward(layer l, network net) {
    dc_host_call call = call_of(&l, &net);
    dc_adapter_backward(&call);
}

static void update(layer l, update_args a) {
    dc_sgd sgd = {.rate = a.learning_rate, .momentum = a.momentum, .decay = a.decay, .batch = a.batch};
    dc_adapter_update(
        &l, (dc_update_rule){.sgd = sgd, .iteration = (uint64_t)a.t, .beta1 = a.B1, .beta2 = a.B2, .epsilon = a.eps});
}

dc_host_passes dc_host_take_over(void *host_layer, bool with_update) {
    layer *l = host_layer;
    dc_host_passes stock = {.forward = (dc_host_pass)l->forward, .backward = (dc_host_pass)l->backward};
    l->forward = forward;
    l->backward = backward;
    if (with_update && l->update) l->update = update;
    return stock;
}

void dc_host_run(dc_host_pass pass, const dc_host_call *call) {
    network net = *(const network *)call->state;
    net.delta = call->input_delta;
    ((__typeof__(&forward))pass)(*(layer *)call->layer, net);
}

bool dc_host_reports_yolo(void) { return false; }

/* How stock clears a delta, on one thread. */
DC_HOOK(void, fill_cpu, (int count, float value, float *x, int step)) {
    if (value == 0 && step == 1 && count > 0 && dc_plugin_enabled())
        dc_clear_delta(x, (size_t)count);
    else
        DC_STOCK(fill_cpu)(count, value, x, step);
}

DC_HOOK(void, free_layer, (layer l)) {
    if (dc_plugin_enabled()) dc_adapter_release_layer(&l);
    DC_STOCK(free_layer)(l);
}

void dc_darknet_attach(network *net) {
    if (dc_plugin_enabled()) dc_adapter_attach(net);
}

void dc_darknet_detach(network *net) { dc_adapter_detach(net); }
