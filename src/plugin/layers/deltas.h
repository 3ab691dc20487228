/* Who starts each layer's delta from zero.
 *
 * Stock clears a delta before the forward pass, so that the backward passes can add to it. Where the first of those is
 * ours, we leave the old values and put a mark on the delta instead, and that pass overwrites it. The mark is a NaN in
 * the first value, so it needs no record that resizing, copying or freeing a network could put out of date, and it goes
 * when a program fills the delta itself. */
#ifndef DC_PLUGIN_LAYERS_DELTAS_H
#define DC_PLUGIN_LAYERS_DELTAS_H

#include "plugin/alexeyab/host.h"

/* Marks or zeroes every delta. Call before a training pass. */
void dc_deltas_begin(const network *net);

/* Where a backward pass sends a gradient: nowhere (null) if that layer is frozen. A pass that is told to overwrite
 * must write every value. */
typedef struct dc_target {
    float *dx;
    dc_write mode;
} dc_target;

dc_target dc_claim_layer(const network *net, int index);
dc_target dc_claim_input(const network_state *state);

/* For a pass that can only add, or writes only part: the input's delta, zeroed if it was marked. */
float *dc_input_to_add_to(const layer *l, const network_state *state);

/* Runs one of stock's backward passes that overwrite state.delta, so that it adds instead. */
typedef void dc_pass_fn(layer l, network_state state);
void dc_backward_adding(dc_pass_fn *overwriting, const layer *l, network_state state);

#endif
