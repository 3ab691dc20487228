#include "base/parallel.h"
#include "plugin/adapter/describe.h"
#include "plugin/adapter/steps.h"
#include "plugin/plugin.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_INNER = 11, PEEPHOLES = 3 };

typedef struct inner_convolution {
    const void *host_layer;
    dc_host_layer l;
    dc_conv_shape shape; /* the plan's, as `threads` is */
    int threads;
    dc_plan *plan;
    dc_floats saved; /* for each time step: z, then the batch's mean and variance */
} inner_convolution;

struct dc_recurrent {
    int index;
    int count;
    inner_convolution inner[MOST_INNER];
};

static int inner_layers(dc_layer_type type, const dc_host_recurrent *parts, const void *out[MOST_INNER]) {
    const void *crnn[] = {parts->input_layer, parts->self_layer, parts->output_layer};
    const void *lstm[] = {parts->uf, parts->ui, parts->ug, parts->uo, parts->wf, parts->wi,
                          parts->wg, parts->wo, parts->vf, parts->vi, parts->vo};
    int count = parts->peephole ? MOST_INNER : MOST_INNER - PEEPHOLES;
    if (type == DC_LAYER_CRNN) count = sizeof crnn / sizeof *crnn;
    memcpy(out, type == DC_LAYER_CRNN ? crnn : lstm, (size_t)count * sizeof *out);
    return count;
}

static const char *obstacle(const dc_host_layer *l, const dc_host_recurrent *parts, const void *first_inner) {
    if (l->xnor) return "xnor=1";
    if (parts->bottleneck) return "bottleneck=1, which stock runs only on a GPU";
    dc_host_layer inner;
    dc_host_read_layer(first_inner, &inner);
    return inner.channel_norm ? "an activation across channels" : NULL;
}

dc_recurrent *dc_recurrent_create(const void *host_layer, const dc_host_layer *l, int index) {
    if (l->type != DC_LAYER_CRNN && l->type != DC_LAYER_CONV_LSTM) return NULL;
    const char *name = dc_layer_type_name(l->type);
    if (l->stock_only) {
        dc_notice("[%s] stays with stock in this Darknet", name);
        return NULL;
    }
    dc_host_recurrent parts;
    dc_host_read_recurrent(host_layer, &parts);
    const void *inner[MOST_INNER];
    int count = inner_layers(l->type, &parts, inner);
    const char *reason = obstacle(l, &parts, inner[0]);
    if (reason) {
        dc_notice("layer %d stays with stock Darknet, as it has %s", index, reason);
        return NULL;
    }
    dc_recurrent *recurrent = dc_need(calloc(1, sizeof *recurrent));
    recurrent->index = index;
    recurrent->count = count;
    for (int i = 0; i < count; i++) recurrent->inner[i].host_layer = inner[i];
    dc_notice("took over the convolutions inside [%s]", name);
    return recurrent;
}

void dc_recurrent_destroy(dc_recurrent *recurrent) {
    for (int i = 0; recurrent && i < recurrent->count; i++) {
        dc_plan_destroy(recurrent->inner[i].plan);
        free(recurrent->inner[i].saved.values);
    }
    free(recurrent);
}

static size_t step_floats(const dc_sequence *sequence, const inner_convolution *inner) {
    return (size_t)sequence->l.batch * (size_t)inner->l.outputs;
}

static size_t saved_floats(const dc_sequence *sequence, const inner_convolution *inner) {
    return step_floats(sequence, inner) + 2 * (size_t)inner->l.n;
}

/* A frozen layer runs as at inference, and its statistics stay. */
static bool trains(const dc_sequence *sequence, const inner_convolution *inner) {
    return sequence->train && !sequence->frozen.statistics && inner->l.delta;
}

/* The outer layer's batch counts: -map and set_batch_network() change only that. */
static void prepare(const dc_sequence *sequence, inner_convolution *inner) {
    int index = sequence->recurrent->index;
    const dc_host_layer *l = &inner->l;
    dc_host_read_layer(inner->host_layer, &inner->l);
    if (sequence->l.batch > l->batch) dc_fatal("layer %d: a recurrent layer's batch cannot grow", index);
    if (trains(sequence, inner)) dc_reserve(&inner->saved, saved_floats(sequence, inner) * sequence->l.steps, index);
    dc_conv_shape shape = {.batch = sequence->l.batch,
                           .channels = l->c,
                           .height = l->h,
                           .width = l->w,
                           .filters = l->n,
                           .groups = l->groups,
                           .size_y = l->size,
                           .size_x = l->size,
                           .stride_y = l->stride_y,
                           .stride_x = l->stride_x,
                           .padding_y = l->pad * l->dilation,
                           .padding_x = l->pad * l->dilation,
                           .dilation = l->dilation};
    if (inner->plan && inner->threads == dc_default_threads() && !memcmp(&shape, &inner->shape, sizeof shape)) return;
    if (dc_conv_out_height(&shape) != l->out_h || dc_conv_out_width(&shape) != l->out_w)
        dc_fatal("layer %d's outputs are not the size that Darknet expects: check its size, padding and dilation",
                 index);
    dc_plan_destroy(inner->plan);
    inner->shape = shape;
    inner->threads = dc_default_threads();
    dc_require(dc_plan_create(&shape, NULL, &inner->plan), index);
}

static dc_sequence sequence_of(dc_recurrent *recurrent, const dc_host_call *call, const dc_description *layer) {
    dc_sequence sequence = {.recurrent = recurrent,
                            .train = call->train,
                            .frozen = layer->frozen,
                            .input = call->input,
                            .delta = layer->delta};
    dc_host_read_layer(call->layer, &sequence.l);
    dc_host_read_recurrent(call->layer, &sequence.parts);
    return sequence;
}

void dc_recurrent_forward(dc_recurrent *recurrent, const dc_host_call *call, const dc_description *layer) {
    dc_sequence sequence = sequence_of(recurrent, call, layer);
    for (int i = 0; i < recurrent->count; i++) prepare(&sequence, &recurrent->inner[i]);
    /* The host clears only the first time step. */
    size_t floats = (size_t)sequence.l.outputs * (size_t)sequence.l.batch * (size_t)sequence.l.steps;
    if (sequence.delta) memset(sequence.delta, 0, floats * sizeof(float));
    (layer->type == DC_LAYER_CRNN ? dc_crnn_forward : dc_conv_lstm_forward)(&sequence);
}

void dc_recurrent_backward(dc_recurrent *recurrent, const dc_host_call *call, const dc_description *layer,
                           float *input_delta) {
    dc_sequence sequence = sequence_of(recurrent, call, layer);
    sequence.input_delta = input_delta;
    if (!recurrent->inner[0].l.delta)
        dc_fatal("layer %d was loaded for inference, so it has no backward pass", recurrent->index);
    (layer->type == DC_LAYER_CRNN ? dc_crnn_backward : dc_conv_lstm_backward)(&sequence);
}

void dc_recurrent_update(const dc_recurrent *recurrent, const dc_description *layer, const dc_update_rule *rule) {
    dc_description inner[MOST_INNER];
    for (int i = 0; i < recurrent->count; i++) {
        dc_host_layer l;
        dc_host_read_layer(recurrent->inner[i].host_layer, &l);
        dc_describe_layer(&l, dc_input_shape(&l), &inner[i]);
        inner[i].frozen = layer->frozen;
        inner[i].learning = layer->learning;
    }
    dc_update_layers(inner, recurrent->count, rule);
}

static const inner_convolution *find(const dc_sequence *sequence, const void *host_layer) {
    const inner_convolution *inner = sequence->recurrent->inner;
    while (inner->host_layer != host_layer) inner++;
    return inner;
}

float *dc_step_output(const dc_sequence *sequence, const void *host_layer, int step) {
    const inner_convolution *inner = find(sequence, host_layer);
    return inner->l.output + (size_t)step * step_floats(sequence, inner);
}

float *dc_step_delta(const dc_sequence *sequence, const void *host_layer, int step) {
    const inner_convolution *inner = find(sequence, host_layer);
    return inner->l.delta + (size_t)step * step_floats(sequence, inner);
}

static dc_block block_of(const dc_host_layer *l) {
    return (dc_block){.activation = l->activation,
                      .weights = l->weights,
                      .biases = l->biases,
                      .scales = l->batch_normalize ? l->scales : NULL,
                      .rolling_mean = l->rolling_mean,
                      .rolling_variance = l->rolling_variance,
                      .rolling_rate = l->batch_norm.rolling_rate,
                      .epsilon = l->batch_norm.epsilon};
}

static dc_block_saved saved_at(const dc_sequence *sequence, const inner_convolution *inner, int step) {
    float *z = inner->saved.values + (size_t)step * saved_floats(sequence, inner);
    float *mean = z + step_floats(sequence, inner);
    return (dc_block_saved){.z = z, .mean = mean, .variance = mean + inner->l.n};
}

void dc_step_forward(const dc_sequence *sequence, const void *host_layer, int step, const float *x) {
    const inner_convolution *inner = find(sequence, host_layer);
    dc_block block = block_of(&inner->l);
    float *y = dc_step_output(sequence, host_layer, step);
    if (trains(sequence, inner)) {
        dc_block_saved saved = saved_at(sequence, inner, step);
        dc_require(dc_block_forward(inner->plan, &block, x, &saved, y), sequence->recurrent->index);
    } else {
        dc_require(dc_block_infer(inner->plan, &block, x, y), sequence->recurrent->index);
    }
}

void dc_step_backward(const dc_sequence *sequence, const void *host_layer, int step, const float *x, float *dx) {
    const inner_convolution *inner = find(sequence, host_layer);
    dc_block block = block_of(&inner->l);
    dc_block_saved saved = saved_at(sequence, inner, step);
    dc_block_gradients gradients = {0};
    if (!sequence->frozen.parameters)
        gradients = (dc_block_gradients){.weights = inner->l.weight_updates,
                                         .biases = inner->l.bias_updates,
                                         .scales = block.scales ? inner->l.scale_updates : NULL};
    float *dy = dc_step_delta(sequence, host_layer, step);
    dc_require(dc_block_backward(inner->plan, &block, x, &saved, dy, &gradients, dx, DC_ACCUMULATE),
               sequence->recurrent->index);
}
