/* [crnn]: state' = input(x) + self(state) [+ state, with shortcut=1]; y = output(state').
 * Training starts each sequence from zero and keeps every state; inference carries one state from call to call. */
#include "plugin/alexeyab/recurrent.h"

void dc_crnn_forward(layer l, network_state state) {
    size_t hidden = (size_t)l.hidden * l.batch, inputs = (size_t)l.inputs * l.batch;
    if (state.train) memset(l.state, 0, hidden * sizeof(float));
    if (state.train && l.delta) memset(l.delta, 0, (size_t)l.outputs * l.batch * l.steps * sizeof(float));

    for (int step = 0; step < l.steps; step++) {
        float *before = l.state + (state.train ? step * hidden : 0), *after = before + (state.train ? hidden : 0);
        dc_step_forward(&l, l.input_layer, step, &state, state.input + step * inputs);
        dc_step_forward(&l, l.self_layer, step, &state, before);
        const float *from_input = dc_step_output(&l, l.input_layer, step);
        const float *from_self = dc_step_output(&l, l.self_layer, step);
        for (size_t i = 0; i < hidden; i++) after[i] = (l.shortcut ? before[i] : 0) + from_input[i] + from_self[i];
        dc_step_forward(&l, l.output_layer, step, &state, after);
    }
}

/* The self layer's delta at a step gathers the gradient of the state that the step makes. */
void dc_crnn_backward(layer l, network_state state) {
    size_t hidden = (size_t)l.hidden * l.batch, inputs = (size_t)l.inputs * l.batch;
    memset(l.self_layer->delta, 0, hidden * l.steps * sizeof(float));

    for (int step = l.steps - 1; step >= 0; step--) {
        float *before = l.state + step * hidden, *d_after = dc_step_delta(&l, l.self_layer, step);
        float *d_before = step ? d_after - hidden : NULL;
        dc_step_backward(&l, l.output_layer, step, &state, before + hidden, d_after);
        memcpy(dc_step_delta(&l, l.input_layer, step), d_after, hidden * sizeof(float));
        if (l.shortcut && d_before) dc_add(d_before, d_after, hidden);
        dc_step_backward(&l, l.self_layer, step, &state, before, d_before);
        dc_step_backward(&l, l.input_layer, step, &state, state.input + step * inputs,
                         state.delta ? state.delta + step * inputs : NULL);
    }
}
