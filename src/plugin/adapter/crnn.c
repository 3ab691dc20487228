/* [crnn]: state' = input(x) + self(state) [+ state, with shortcut=1]; y = output(state').
 * Training starts each sequence from zero and keeps every state; inference carries one state from call to call. */
#include "plugin/adapter/steps.h"

#include <string.h>

void dc_crnn_forward(const dc_sequence *s) {
    const dc_host_recurrent *parts = &s->parts;
    size_t hidden = (size_t)parts->hidden * s->l.batch, inputs = (size_t)s->l.inputs * s->l.batch;
    if (s->train) memset(parts->state, 0, hidden * sizeof(float));

    for (int step = 0; step < s->l.steps; step++) {
        float *before = parts->state + (s->train ? step * hidden : 0);
        float *after = before + (s->train ? hidden : 0);
        dc_step_forward(s, parts->input_layer, step, s->input + step * inputs);
        dc_step_forward(s, parts->self_layer, step, before);
        const float *from_input = dc_step_output(s, parts->input_layer, step);
        const float *from_self = dc_step_output(s, parts->self_layer, step);
        for (size_t i = 0; i < hidden; i++) after[i] = (parts->shortcut ? before[i] : 0) + from_input[i] + from_self[i];
        dc_step_forward(s, parts->output_layer, step, after);
    }
}

/* The self layer's delta at a step gathers the gradient of the state that the step makes. */
void dc_crnn_backward(const dc_sequence *s) {
    const dc_host_recurrent *parts = &s->parts;
    size_t hidden = (size_t)parts->hidden * s->l.batch, inputs = (size_t)s->l.inputs * s->l.batch;
    memset(dc_step_delta(s, parts->self_layer, 0), 0, hidden * s->l.steps * sizeof(float));

    for (int step = s->l.steps - 1; step >= 0; step--) {
        float *before = parts->state + step * hidden;
        float *d_after = dc_step_delta(s, parts->self_layer, step);
        float *d_before = step ? d_after - hidden : NULL;
        dc_step_backward(s, parts->output_layer, step, before + hidden, d_after);
        memcpy(dc_step_delta(s, parts->input_layer, step), d_after, hidden * sizeof(float));
        if (parts->shortcut && d_before) dc_add(d_before, d_after, hidden);
        dc_step_backward(s, parts->self_layer, step, before, d_before);
        dc_step_backward(s, parts->input_layer, step, s->input + step * inputs,
                         s->input_delta ? s->input_delta + step * inputs : NULL);
    }
}
