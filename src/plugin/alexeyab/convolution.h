/* The convolutional layer's passes, for callers that hold a layer by pointer. */
#ifndef DC_PLUGIN_ALEXEYAB_CONVOLUTION_H
#define DC_PLUGIN_ALEXEYAB_CONVOLUTION_H

#include "plugin/alexeyab/blur.h"

/* Points a layer's CPU passes at ours and trades stock's private buffers for those that ours need. Idempotent. */
void dc_conv_adopt(layer *l);

/* Frees the copies of the output that only stock's passes use. We keep one, in `x`. */
void dc_conv_shed(layer *l);

/* Sizes what a layer keeps between its passes, for all its time steps. Cheap when nothing has changed. */
void dc_conv_reserve(layer *l);

dc_conv_shape dc_conv_shape_of(const layer *l, int batch);

/* The layer's buffers must be reserved. */
void dc_conv_forward(const layer *l, const network_state *state);
void dc_conv_backward(const layer *l, const network_state *state);
void dc_conv_update(const layer *l, dc_sgd sgd);

#endif
