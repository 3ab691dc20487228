/* antialiasing: the layer runs at stride 1, then `input_layer`, a fixed depthwise convolution, blurs at the stride.
 * The layer's output and delta have room for the size before the blur, but hold and declare the size after it. */
#ifndef DC_PLUGIN_ALEXEYAB_BLUR_H
#define DC_PLUGIN_ALEXEYAB_BLUR_H

#include "plugin/alexeyab/host.h"

/* For a layer that stock has just made or resized: sizes the blur, and gives the layer the blur's output size, which is
 * what routes and shortcuts should see. */
void dc_blur_fit(layer *l);

/* In place, on l->output and on l->delta. */
void dc_blur_forward(const layer *l);
void dc_blur_backward(const layer *l);

#endif
