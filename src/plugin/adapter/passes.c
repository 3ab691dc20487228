/* What a layer's forward, backward and update pointers do. */
#include "layers/elementwise.h"
#include "plugin/adapter/describe.h"
#include "plugin/adapter/recurrent.h"
#include "plugin/adapter/state.h"
#include "plugin/adapter/yolo.h"
#include "plugin/plugin.h"

#include <stdlib.h>

static dc_adapter *adapter_of(const dc_adapted_layer *adapted) {
    if (!adapted) dc_fatal("a network was run after dc_darknet_detach()");
    return adapted->adapter;
}

static dc_planned *planned_of(dc_adapter *adapter) { return &adapter->modes[adapter->mode]; }

static size_t floats_of(const dc_planned *planned, int index) {
    return (size_t)planned->graph.batch *
           dc_shape_floats(index < 0 ? planned->graph.input : planned->layers[index].shape);
}

static bool draws_random_numbers(const dc_planned *planned) {
    for (const dc_description *layer = planned->layers; layer < planned->layers + planned->graph.count; layer++)
        if (layer->type == DC_LAYER_DROPOUT || layer->type == DC_LAYER_CROP) return true;
    return false;
}

/* The host clears its own deltas. But it multiplies them by zero, which keeps any NaN that a resize left there. */
static void clear_deltas(const dc_adapter *adapter, const dc_planned *planned, bool is_new_plan) {
    for (int i = 0; i < planned->graph.count; i++) {
        float *delta = planned->layers[i].delta;
        bool needs_clearing = is_new_plan || delta != adapter->mirrors[i].delta;
        if (delta && needs_clearing && !dc_borrows_buffers(planned->layers[i].type))
            dc_zero(delta, floats_of(planned, i));
    }
}

static void begin_forward(dc_adapter *adapter, const dc_host_call *call) {
    bool is_new_plan = dc_prepare_pass(adapter, call, call->train ? DC_TRAINING : DC_INFERRING);
    const dc_planned *planned = planned_of(adapter);
    if (!call->train) return;
    clear_deltas(adapter, planned, is_new_plan);
    uint64_t images = (uint64_t)adapter->network.batch * (uint64_t)adapter->network.subdivisions;
    adapter->batch.seen = *adapter->network.seen;
    adapter->batch.iteration = images ? adapter->batch.seen / images : 0;
    if (draws_random_numbers(planned)) adapter->batch.seed = (uint64_t)rand(); /* so that srand() fixes them */
}

/* The buffers that a layer's own descriptions had before a call replaced them. */
typedef struct bound_buffers {
    float *output, *delta, *input, *input_delta;
} bound_buffers;

static bound_buffers swap_buffers(dc_description *layer, int index, bound_buffers with) {
    bound_buffers before = {.output = layer->output, .delta = layer->delta};
    layer->output = with.output;
    if (layer->delta && with.delta) layer->delta = with.delta;
    if (index == 0) return before;
    before.input = layer[-1].output;
    before.input_delta = layer[-1].delta;
    layer[-1].output = with.input;
    if (layer[-1].delta && with.input_delta) layer[-1].delta = with.input_delta;
    return before;
}

/* With every layer visible, a program may run one of them on buffers of its own. */
static bound_buffers bind_call(dc_adapter *adapter, const dc_host_call *call) {
    const dc_planned *planned = planned_of(adapter);
    int index = call->adapted->index;
    if (index >= planned->graph.count) dc_fatal("layer %d does not fit the layer before it", index);
    if (index == 0) {
        adapter->batch.input = call->input;
        adapter->batch.input_delta = call->input_delta;
    }
    /* A loss reads the labels by its own size, and anything else by the last layer's. */
    const dc_host_layer *l = &adapter->mirrors[index];
    if (l->type == DC_LAYER_CONVOLUTIONAL) l = &adapter->mirrors[planned->graph.count - 1];
    adapter->batch.truth = call->truth;
    adapter->batch.truth_floats = l->truths ? l->truths : l->outputs;
    if (!planned->all_visible) return (bound_buffers){0};
    bound_buffers given = {
        .output = call->output, .delta = call->delta, .input = call->input, .input_delta = call->input_delta};
    return swap_buffers(&planned->layers[index], index, given);
}

static void unbind_call(dc_adapter *adapter, int index, bound_buffers before) {
    const dc_planned *planned = planned_of(adapter);
    if (planned->all_visible) swap_buffers(&planned->layers[index], index, before);
}

static void run_stock_loss(const dc_host_call *call, const dc_host_layer *l) {
    int index = call->adapted->index;
    if (l->stock_loss)
        dc_notice("the loss of [yolo] stays with stock in this Darknet");
    else
        dc_notice("the loss of [yolo] layer %d stays with stock Darknet for its options or labels", index);
    dc_host_run(call->adapted->stock.forward, call);
}

static void forward_foreign(dc_adapter *adapter, const dc_host_call *call) {
    const dc_adapted_layer *adapted = call->adapted;
    const dc_host_layer *l = &adapter->mirrors[adapted->index];
    if (adapted->recurrent)
        dc_recurrent_forward(adapted->recurrent, call, &planned_of(adapter)->layers[adapted->index]);
    else if (l->type == DC_LAYER_YOLO)
        run_stock_loss(call, l);
    else
        dc_host_run(adapted->stock.forward, call);
}

static void report_loss(dc_adapter *adapter, const dc_host_call *call) {
    int index = call->adapted->index;
    const dc_host_layer *l = &adapter->mirrors[index];
    const dc_loss_report *report = dc_graph_loss(planned_of(adapter)->plan, index);
    if (l->type == DC_LAYER_YOLO && call->truth && !dc_yolo_covers_labels(l, call->truth)) {
        run_stock_loss(call, l);
    } else if (report->present) {
        *l->cost = report->cost;
        if (l->type == DC_LAYER_YOLO) dc_yolo_report(l, &adapter->network, index, report->yolo);
    }
}

void dc_adapter_forward(const dc_host_call *call) {
    dc_adapter *adapter = adapter_of(call->adapted);
    int index = call->adapted->index;
    bool goes_on = index > 0 && index == adapter->next_forward && call->train == (adapter->mode == DC_TRAINING);
    if (!goes_on) begin_forward(adapter, call);
    adapter->next_forward = index + 1;

    const dc_planned *planned = planned_of(adapter);
    bound_buffers before = bind_call(adapter, call);
    bool foreign = planned->layers[index].foreign;
    if (foreign) forward_foreign(adapter, call);
    dc_require(dc_graph_forward(planned->plan, &adapter->batch, index), index);
    if (call->train && !foreign) report_loss(adapter, call);
    unbind_call(adapter, index, before);
}

/* Zeroes the delta of each layer that the layers up to `last` read, but for the one that the program has filled. */
static void clear_read_deltas(const dc_planned *planned, int last) {
    for (int i = 0; i <= last; i++) {
        for (int edge = 0; edge < dc_edge_count(&planned->layers[i]); edge++) {
            int source = dc_edge(&planned->layers[i], i, edge);
            float *delta = source < 0 ? NULL : planned->layers[source].delta;
            if (delta && delta != planned->layers[last].delta) dc_zero(delta, floats_of(planned, source));
        }
    }
}

/* Inference keeps nothing for a backward pass, and nobody has cleared the deltas. Foreign outputs are still there. */
static void begin_differentiating(dc_adapter *adapter, const dc_host_call *call) {
    int last = call->adapted->index;
    if (!adapter->batch.input) dc_fatal("layer %d: a backward pass needs a forward pass before it", last);
    dc_prepare_pass(adapter, call, DC_DIFFERENTIATING);
    const dc_planned *planned = planned_of(adapter);
    if (last >= planned->graph.count) return;
    for (int i = 0; i <= last; i++) dc_require(dc_graph_forward(planned->plan, &adapter->batch, i), i);
    clear_read_deltas(planned, last);
}

/* Some of stock's passes overwrite their input's delta, and some crash without one. So each gets one of its own. */
static void backward_stock(dc_adapter *adapter, const dc_host_call *call, float *input_delta) {
    int index = call->adapted->index;
    size_t count = floats_of(planned_of(adapter), index - 1);
    dc_host_call apart = *call;
    apart.input_delta = dc_reserve(&adapter->stock_delta, count, index);
    dc_zero(apart.input_delta, count);
    dc_host_run(call->adapted->stock.backward, &apart);
    if (input_delta) dc_copy_scaled(apart.input_delta, 1, input_delta, count, DC_ACCUMULATE);
}

static void backward_foreign(dc_adapter *adapter, const dc_host_call *call) {
    const dc_adapted_layer *adapted = call->adapted;
    const dc_description *layer = &planned_of(adapter)->layers[adapted->index];
    float *input_delta = adapted->index ? layer[-1].delta : call->input_delta;
    if (layer->frozen.gradient) return;
    if (!adapted->recurrent)
        backward_stock(adapter, call, input_delta);
    else if (adapter->mode == DC_TRAINING)
        dc_recurrent_backward(adapted->recurrent, call, layer, input_delta);
    else
        dc_fatal("layer %d: a recurrent layer has a backward pass only in training", adapted->index);
}

void dc_adapter_backward(const dc_host_call *call) {
    dc_adapter *adapter = adapter_of(call->adapted);
    int index = call->adapted->index;
    if (adapter->mode == DC_INFERRING) begin_differentiating(adapter, call);
    adapter->next_forward = 0;

    const dc_planned *planned = planned_of(adapter);
    bound_buffers before = bind_call(adapter, call);
    if (planned->layers[index].learning.onlyforward && !adapter->mirrors[index].onlyforward)
        dc_fatal("layer %d was loaded for inference, so it has no backward pass", index);
    dc_require(dc_graph_backward(planned->plan, &adapter->batch, index), index);
    if (planned->layers[index].foreign) backward_foreign(adapter, call);
    unbind_call(adapter, index, before);
}

void dc_adapter_update(const void *host_layer, dc_update_rule rule) {
    const dc_adapted_layer *adapted = dc_host_adapted(host_layer);
    const dc_adapter *adapter = adapter_of(adapted);
    dc_host_layer l;
    dc_host_read_layer(host_layer, &l);
    if (!rule.iteration) {
        rule.iteration = *adapter->attached.seen / (uint64_t)rule.sgd.batch;
        rule.beta1 = l.B1;
        rule.beta2 = l.B2;
        rule.epsilon = l.eps;
    }
    dc_description layer;
    dc_describe_layer(&l, dc_input_shape(&l), &layer);
    layer.frozen = adapted->frozen;
    if (adapted->recurrent)
        dc_recurrent_update(adapted->recurrent, &layer, &rule);
    else
        dc_update_layers(&layer, 1, &rule);
}
