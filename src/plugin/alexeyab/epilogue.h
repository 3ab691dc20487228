/* What may follow a convolution's bias inside the same layer, other than an element-wise activation. */
#ifndef DC_PLUGIN_ALEXEYAB_EPILOGUE_H
#define DC_PLUGIN_ALEXEYAB_EPILOGUE_H

#include "plugin/alexeyab/host.h"

typedef struct dc_maps {
    int batch, channels, height, width;
} dc_maps;

/* y = f(a) for the normalize_channels* activations. The two may be the same buffer. */
void dc_normalize_channels(ACTIVATION kind, dc_maps maps, const float *a, float *y);
/* delta = f'(a)^T delta */
void dc_normalize_channels_backward(ACTIVATION kind, dc_maps maps, const float *a, float *delta);

/* assisted_excitation: inside the true boxes, adds a fading multiple of the mean over channels. The map is linear and
 * symmetric, so it is its own backward pass. */
void dc_excite(const layer *l, const network_state *state, dc_maps maps, float *values);

#endif
