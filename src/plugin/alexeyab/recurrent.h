/* What [crnn] and [conv_lstm] share. Stock's backward passes for them pass on the wrong deltas, so ours run the inner
 * convolutions through time themselves. */
#ifndef DC_PLUGIN_ALEXEYAB_RECURRENT_H
#define DC_PLUGIN_ALEXEYAB_RECURRENT_H

#include "plugin/alexeyab/host.h"

/* An inner convolution's output and delta at one time step. */
float *dc_step_output(const layer *parent, const layer *inner, int step);
float *dc_step_delta(const layer *parent, const layer *inner, int step);

/* Runs one time step of an inner convolution. The backward pass uses up the step's delta and adds to dx, if given. */
void dc_step_forward(const layer *parent, layer *inner, int step, const network_state *state, float *x);
void dc_step_backward(const layer *parent, const layer *inner, int step, const network_state *state, float *x,
                      float *dx);

static inline void dc_add(float *sum, const float *term, size_t count) {
    for (size_t i = 0; i < count; i++) sum[i] += term[i];
}

void dc_crnn_forward(layer l, network_state state);
void dc_crnn_backward(layer l, network_state state);
void dc_conv_lstm_forward(layer l, network_state state);
void dc_conv_lstm_backward(layer l, network_state state);

#endif
