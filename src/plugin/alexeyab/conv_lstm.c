/* [conv_lstm]: each gate is u(x) + w(h) [+ v(c), with peephole=1], squashed.
 *   c' = f * c + i * g;  h' = o * tanh(c'), where o peeps at c';  c' is then bounded by state_constrain.
 * h and c carry over from call to call, but gradients stop at the start of a call. */
#include "plugin/alexeyab/recurrent.h"

#include "plugin/view.h"

#include <math.h>

typedef struct gate {
    layer *u, *w, *v;
    dc_activation squash;
    float *value;
} gate;

enum { FORGET, INPUT, CANDIDATE, OUTPUT, GATES };

/* One time step. The buffers hold `count` values each. */
typedef struct cell {
    const layer *l;
    const network_state *state;
    gate gates[GATES];
    size_t count;
    int step;
    float *x, *h, *c; /* what the step starts from */
    float *c_raw;     /* c' before it is bounded */
    float *tanh_c;
} cell;

static cell cell_at(const layer *l, const network_state *state, int step) {
    size_t count = (size_t)l->outputs * l->batch;
    return (cell){.l = l,
                  .state = state,
                  .gates = {[FORGET] = {l->uf, l->wf, l->peephole ? l->vf : NULL, DC_LOGISTIC, l->f_cpu},
                            [INPUT] = {l->ui, l->wi, l->peephole ? l->vi : NULL, DC_LOGISTIC, l->i_cpu},
                            [CANDIDATE] = {l->ug, l->wg, NULL, DC_TANH, l->g_cpu},
                            [OUTPUT] = {l->uo, l->wo, l->peephole ? l->vo : NULL, DC_LOGISTIC, l->o_cpu}},
                  .count = count,
                  .step = step,
                  .x = state->input + (size_t)step * l->inputs * l->batch,
                  .h = step ? l->output + (step - 1) * count : l->prev_state_cpu,
                  .c = step ? l->cell_cpu + (step - 1) * count : l->prev_cell_cpu,
                  .c_raw = l->temp_cpu,
                  .tanh_c = l->temp2_cpu};
}

static float *peeped_at(const cell *c, int which) { return which == OUTPUT ? c->c_raw : c->c; }

/* Fills in the gates, c_raw and tanh_c. The backward pass has the convolutions' outputs already. */
static void evaluate(const cell *c, bool convolve) {
    for (int which = 0; which < GATES; which++) {
        const gate *g = &c->gates[which];
        for (size_t i = 0; which == OUTPUT && i < c->count; i++)
            c->c_raw[i] = c->gates[FORGET].value[i] * c->c[i] + c->gates[INPUT].value[i] * c->gates[CANDIDATE].value[i];
        layer *terms[] = {g->u, g->w, g->v};
        float *sources[] = {c->x, c->h, peeped_at(c, which)};
        memset(g->value, 0, c->count * sizeof(float));
        for (int t = 0; t < (g->v ? 3 : 2); t++) {
            if (convolve) dc_step_forward(c->l, terms[t], c->step, c->state, sources[t]);
            dc_add(g->value, dc_step_output(c->l, terms[t], c->step), c->count);
        }
        dc_activate(g->squash, g->value, g->value, c->count);
    }
    dc_activate(DC_TANH, c->c_raw, c->tanh_c, c->count);
}

static float bound_of(const layer *l) { return l->state_constrain ? (float)l->state_constrain : INFINITY; }

void dc_conv_lstm_forward(layer l, network_state state) {
    size_t count = (size_t)l.outputs * l.batch, bytes = count * sizeof(float);
    if (state.train && l.delta) memset(l.delta, 0, bytes * l.steps);
    memcpy(l.prev_state_cpu, l.h_cpu, bytes);
    memcpy(l.prev_cell_cpu, l.c_cpu, bytes);

    float bound = bound_of(&l);
    for (int step = 0; step < l.steps; step++) {
        cell c = cell_at(&l, &state, step);
        evaluate(&c, true);
        for (size_t i = 0; i < count; i++) {
            l.output[step * count + i] = l.h_cpu[i] = l.o_cpu[i] * c.tanh_c[i];
            l.cell_cpu[step * count + i] = l.c_cpu[i] = fminf(fmaxf(c.c_raw[i], -bound), bound);
        }
    }
}

/* `d_sum` is the gradient of the gate before it is squashed. */
static void backward_gate(const cell *c, int which, const float *d_sum, float *d_peeped) {
    const layer *l = c->l;
    const gate *g = &c->gates[which];
    layer *terms[] = {g->u, g->w, g->v};
    float *sources[] = {c->x, c->h, peeped_at(c, which)};
    float *deltas[] = {c->state->delta ? c->state->delta + (c->x - c->state->input) : NULL,
                       c->step ? l->delta + (c->step - 1) * c->count : NULL, d_peeped};
    for (int t = 0; t < (g->v ? 3 : 2); t++) {
        memcpy(dc_step_delta(l, terms[t], c->step), d_sum, c->count * sizeof(float));
        dc_step_backward(l, terms[t], c->step, c->state, sources[t], deltas[t]);
    }
}

/* On entry dc_cpu is the gradient of the bounded c'; on return, that of c. */
static void backward_step(const cell *c) {
    const layer *l = c->l;
    const float *f = l->f_cpu, *in = l->i_cpu, *g = l->g_cpu, *o = l->o_cpu, *d_h = l->delta + c->step * c->count;
    float *d_sum = l->temp3_cpu, *d_raw = l->dh_cpu, *d_c = l->dc_cpu, bound = bound_of(l);

    for (size_t i = 0; i < c->count; i++) {
        d_raw[i] = (fabsf(c->c_raw[i]) < bound ? d_c[i] : 0) + d_h[i] * o[i] * (1 - c->tanh_c[i] * c->tanh_c[i]);
        d_sum[i] = d_h[i] * c->tanh_c[i] * o[i] * (1 - o[i]);
    }
    backward_gate(c, OUTPUT, d_sum, d_raw);
    for (size_t i = 0; i < c->count; i++) d_c[i] = d_raw[i] * f[i];
    for (size_t i = 0; i < c->count; i++) d_sum[i] = d_raw[i] * in[i] * (1 - g[i] * g[i]);
    backward_gate(c, CANDIDATE, d_sum, NULL);
    for (size_t i = 0; i < c->count; i++) d_sum[i] = d_raw[i] * g[i] * in[i] * (1 - in[i]);
    backward_gate(c, INPUT, d_sum, d_c);
    for (size_t i = 0; i < c->count; i++) d_sum[i] = d_raw[i] * c->c[i] * f[i] * (1 - f[i]);
    backward_gate(c, FORGET, d_sum, d_c);
}

void dc_conv_lstm_backward(layer l, network_state state) {
    if (!l.delta) dc_fatal("layer %d: training [conv_lstm] needs the plugin preloaded or linked in", state.index);
    memset(l.dc_cpu, 0, (size_t)l.outputs * l.batch * sizeof(float));
    for (int step = l.steps - 1; step >= 0; step--) {
        cell c = cell_at(&l, &state, step);
        evaluate(&c, false);
        backward_step(&c);
    }
}

/* Stock gives this layer no delta on the CPU. The next layers copy the pointer, so it cannot wait for attachment. */
static void reserve_delta(layer *l) {
    if (dc_plugin_enabled() && l->train && !dc_host_on_gpu(l))
        dc_reserve(&l->delta, (size_t)l->outputs * l->batch * l->steps, l->uf->index);
}

DC_HOOK(layer, make_conv_lstm_layer,
        (int batch, int h, int w, int c, int filters, int groups, int steps, int size, int stride, int dilation,
         int pad, ACTIVATION activation, int batch_normalize, int peephole, int xnor, int bottleneck, int train)) {
    dc_plugin_enabled(); /* Check the structs before one is returned to us. */
    layer l = DC_STOCK(make_conv_lstm_layer)(batch, h, w, c, filters, groups, steps, size, stride, dilation, pad,
                                             activation, batch_normalize, peephole, xnor, bottleneck, train);
    reserve_delta(&l);
    return l;
}

DC_HOOK(void, resize_conv_lstm_layer, (layer * l, int w, int h)) {
    DC_STOCK(resize_conv_lstm_layer)(l, w, h);
    reserve_delta(l);
    if (!dc_plugin_enabled()) return;
    /* The old state is of another shape, and stock leaves the new room uninitialised. */
    memset(l->h_cpu, 0, (size_t)l->outputs * l->batch * sizeof(float));
    memset(l->c_cpu, 0, (size_t)l->outputs * l->batch * sizeof(float));
}
