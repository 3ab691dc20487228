#include "plugin/alexeyab/recurrent.h"

#include "plugin/alexeyab/convolution.h"
#include "plugin/alexeyab/update.h"

static size_t step_offset(const layer *parent, const layer *inner, int step) {
    return (size_t)step * parent->batch * inner->outputs;
}

float *dc_step_output(const layer *parent, const layer *inner, int step) {
    return inner->output + step_offset(parent, inner, step);
}

float *dc_step_delta(const layer *parent, const layer *inner, int step) {
    return inner->delta + step_offset(parent, inner, step);
}

static float *advance(float *buffer, size_t count) { return buffer ? buffer + count : NULL; }

/* The parent's batch counts: -map and set_batch_network() change only that. */
static layer at_step(const layer *parent, const layer *inner, int step) {
    if (parent->batch > inner->batch) dc_fatal("layer %d: a recurrent layer's batch cannot grow", inner->index);
    size_t offset = step_offset(parent, inner, step);
    layer l = *inner;
    l.batch = parent->batch;
    l.output += offset;
    l.delta = advance(l.delta, offset);
    l.x = advance(l.x, offset);
    l.activation_input = advance(l.activation_input, offset);
    l.mean = advance(l.mean, (size_t)step * l.n);
    l.variance = advance(l.variance, (size_t)step * l.n);
    return l;
}

void dc_step_forward(const layer *parent, layer *inner, int step, const network_state *state, float *x) {
    dc_conv_reserve(inner);
    layer l = at_step(parent, inner, step);
    dc_conv_forward(&l, &(network_state){.train = state->train, .input = x});
}

void dc_step_backward(const layer *parent, const layer *inner, int step, const network_state *state, float *x,
                      float *dx) {
    layer l = at_step(parent, inner, step);
    dc_conv_backward(&l, &(network_state){.train = state->train, .input = x, .delta = dx});
}

enum { MOST_INNER = 11 };

static int inner_layers(const layer *l, layer *out[MOST_INNER]) {
    layer *crnn[] = {l->input_layer, l->self_layer, l->output_layer};
    layer *lstm[MOST_INNER] = {l->uf, l->ui, l->ug, l->uo, l->wf, l->wi, l->wg, l->wo, l->vf, l->vi, l->vo};
    int count = l->type == CRNN ? 3 : l->peephole ? MOST_INNER : MOST_INNER - 3;
    memcpy(out, l->type == CRNN ? crnn : lstm, count * sizeof(layer *));
    return count;
}

static void update(layer l, int batch, float rate, float momentum, float decay) {
    layer *inner[MOST_INNER];
    for (int i = 0, count = inner_layers(&l, inner); i < count; i++)
        dc_conv_update(inner[i], (dc_sgd){.rate = rate, .momentum = momentum, .decay = decay, .batch = batch});
}

void dc_recurrent_attach(network *net) {
    for (int index = 0; index < net->n; index++) {
        layer *l = &net->layers[index], *inner[MOST_INNER];
        if ((l->type != CRNN && l->type != CONV_LSTM) || dc_host_on_gpu(l)) continue;
        if (l->xnor || l->bottleneck) {
            dc_notice("layer %d stays with stock Darknet, as it has %s", index,
                      l->xnor ? "xnor=1" : "bottleneck=1, which stock runs only on a GPU");
            continue;
        }
        for (int i = 0, count = inner_layers(l, inner); i < count; i++) {
            inner[i]->index = index;
            dc_schedule_inherit(inner[i], l);
            dc_conv_adopt(inner[i]);
        }
        l->forward = l->type == CRNN ? dc_crnn_forward : dc_conv_lstm_forward;
        l->backward = l->type == CRNN ? dc_crnn_backward : dc_conv_lstm_backward;
        l->update = update;
        dc_notice("took over the convolutions inside [%s]", l->type == CRNN ? "crnn" : "conv_lstm");
    }
}
