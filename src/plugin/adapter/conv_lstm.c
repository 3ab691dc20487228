/* [conv_lstm]: each gate is u(x) + w(h) [+ v(c), with peephole=1], squashed.
 *   c' = f * c + i * g;  h' = o * tanh(c'), where o peeps at c';  c' is then bounded by state_constrain.
 * h and c carry over from call to call, but gradients stop at the start of a call. */
#include "plugin/adapter/steps.h"

#include <math.h>
#include <string.h>

typedef struct gate {
    const void *u, *w, *v;
    dc_activation squash;
    float *value;
} gate;

enum { FORGET, INPUT, CANDIDATE, OUTPUT, GATES };

/* One time step. The buffers hold `count` values each. */
typedef struct cell {
    const dc_sequence *s;
    gate gates[GATES];
    size_t count;
    int step;
    float *x, *h, *c; /* what the step starts from */
    float *c_raw;     /* c' before it is bounded */
    float *tanh_c;
} cell;

static cell cell_at(const dc_sequence *s, int step) {
    const dc_host_recurrent *l = &s->parts;
    size_t count = (size_t)s->l.outputs * s->l.batch;
    return (cell){.s = s,
                  .gates = {[FORGET] = {l->uf, l->wf, l->peephole ? l->vf : NULL, DC_LOGISTIC, l->f_cpu},
                            [INPUT] = {l->ui, l->wi, l->peephole ? l->vi : NULL, DC_LOGISTIC, l->i_cpu},
                            [CANDIDATE] = {l->ug, l->wg, NULL, DC_TANH, l->g_cpu},
                            [OUTPUT] = {l->uo, l->wo, l->peephole ? l->vo : NULL, DC_LOGISTIC, l->o_cpu}},
                  .count = count,
                  .step = step,
                  .x = s->input + (size_t)step * s->l.inputs * s->l.batch,
                  .h = step ? s->l.output + (step - 1) * count : l->prev_state_cpu,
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
        const void *terms[] = {g->u, g->w, g->v};
        float *sources[] = {c->x, c->h, peeped_at(c, which)};
        memset(g->value, 0, c->count * sizeof(float));
        for (int t = 0; t < (g->v ? 3 : 2); t++) {
            if (convolve) dc_step_forward(c->s, terms[t], c->step, sources[t]);
            dc_add(g->value, dc_step_output(c->s, terms[t], c->step), c->count);
        }
        dc_activate(g->squash, g->value, g->value, c->count);
    }
    dc_activate(DC_TANH, c->c_raw, c->tanh_c, c->count);
}

static float bound_of(const dc_host_recurrent *l) { return l->state_constrain ? (float)l->state_constrain : INFINITY; }

void dc_conv_lstm_forward(const dc_sequence *s) {
    const dc_host_recurrent *l = &s->parts;
    size_t count = (size_t)s->l.outputs * s->l.batch, bytes = count * sizeof(float);
    memcpy(l->prev_state_cpu, l->h_cpu, bytes);
    memcpy(l->prev_cell_cpu, l->c_cpu, bytes);

    float bound = bound_of(l);
    for (int step = 0; step < s->l.steps; step++) {
        cell c = cell_at(s, step);
        evaluate(&c, true);
        for (size_t i = 0; i < count; i++) {
            s->l.output[step * count + i] = l->h_cpu[i] = l->o_cpu[i] * c.tanh_c[i];
            l->cell_cpu[step * count + i] = l->c_cpu[i] = fminf(fmaxf(c.c_raw[i], -bound), bound);
        }
    }
}

/* `d_sum` is the gradient of the gate before it is squashed. */
static void backward_gate(const cell *c, int which, const float *d_sum, float *d_peeped) {
    const dc_sequence *s = c->s;
    const gate *g = &c->gates[which];
    const void *terms[] = {g->u, g->w, g->v};
    float *sources[] = {c->x, c->h, peeped_at(c, which)};
    float *deltas[] = {s->input_delta ? s->input_delta + (c->x - s->input) : NULL,
                       c->step ? s->delta + (c->step - 1) * c->count : NULL, d_peeped};
    for (int t = 0; t < (g->v ? 3 : 2); t++) {
        memcpy(dc_step_delta(s, terms[t], c->step), d_sum, c->count * sizeof(float));
        dc_step_backward(s, terms[t], c->step, sources[t], deltas[t]);
    }
}

/* On entry dc_cpu is the gradient of the bounded c'; on return, that of c. */
static void backward_step(const cell *c) {
    const dc_host_recurrent *l = &c->s->parts;
    const float *f = l->f_cpu, *in = l->i_cpu, *g = l->g_cpu, *o = l->o_cpu, *d_h = c->s->delta + c->step * c->count;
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

void dc_conv_lstm_backward(const dc_sequence *s) {
    memset(s->parts.dc_cpu, 0, (size_t)s->l.outputs * s->l.batch * sizeof(float));
    for (int step = s->l.steps - 1; step >= 0; step--) {
        cell c = cell_at(s, step);
        evaluate(&c, false);
        backward_step(&c);
    }
}
