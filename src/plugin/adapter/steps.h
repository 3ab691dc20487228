/* One pass of a recurrent layer, and the time steps of the convolutions inside it. */
#ifndef DC_PLUGIN_ADAPTER_STEPS_H
#define DC_PLUGIN_ADAPTER_STEPS_H

#include "plugin/adapter/recurrent.h"

typedef struct dc_sequence {
    dc_recurrent *recurrent;
    dc_host_layer l;
    dc_host_recurrent parts;
    bool train;
    dc_freezing frozen;
    float *input, *input_delta; /* for all the steps; either delta may be null */
    float *delta;
} dc_sequence;

/* An inner convolution's output and delta at one time step. `inner` is one of the layers in `parts`. */
float *dc_step_output(const dc_sequence *sequence, const void *inner, int step);
float *dc_step_delta(const dc_sequence *sequence, const void *inner, int step);

/* Runs one time step of an inner convolution. The backward pass uses up the step's delta and adds to dx, if given. */
void dc_step_forward(const dc_sequence *sequence, const void *inner, int step, const float *x);
void dc_step_backward(const dc_sequence *sequence, const void *inner, int step, const float *x, float *dx);

static inline void dc_add(float *sum, const float *term, size_t count) {
    for (size_t i = 0; i < count; i++) sum[i] += term[i];
}

void dc_crnn_forward(const dc_sequence *sequence);
void dc_crnn_backward(const dc_sequence *sequence);
void dc_conv_lstm_forward(const dc_sequence *sequence);
void dc_conv_lstm_backward(const dc_sequence *sequence);

#endif
