/* Keeps a convolution's z in the delta of an earlier layer, which is idle from the forward pass until after the
 * convolution's backward pass. The layer's own `x` is then never touched, so it costs no memory.
 *
 * Only a delta that is marked unwritten is used, and it keeps its mark. Whoever writes it early removes the mark, and
 * z is then made again in `x`; so the choice of host affects only memory and speed. */
#ifndef DC_PLUGIN_ALEXEYAB_LODGING_H
#define DC_PLUGIN_ALEXEYAB_LODGING_H

#include "plugin/alexeyab/host.h"
#include "plugin/view.h"

/* Chooses a host for each convolution with batch norm that can have one. */
void dc_lodging_attach(network *net);

/* dc_view_forward() and dc_view_backward() in training, with z wherever it is kept. */
void dc_lodging_forward(const layer *l, const network_state *state, dc_conv_view *view, float *y);
void dc_lodging_backward(const layer *l, const network_state *state, dc_conv_view *view, dc_write dx_mode);

#endif
