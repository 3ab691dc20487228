/* [crnn] and [conv_lstm], which are foreign to the engine. Stock's backward passes for them pass on the wrong deltas,
 * so ours run the inner convolutions through time themselves. */
#ifndef DC_PLUGIN_ADAPTER_RECURRENT_H
#define DC_PLUGIN_ADAPTER_RECURRENT_H

#include "plugin/adapter/state.h"

typedef struct dc_recurrent dc_recurrent;

/* Null for any other layer, and, with a notice, for one that stays with stock. */
dc_recurrent *dc_recurrent_create(const void *host_layer, const dc_host_layer *l, int index);
void dc_recurrent_destroy(dc_recurrent *recurrent);

/* The description gives the layer's delta and how it learns. */
void dc_recurrent_forward(dc_recurrent *recurrent, const dc_host_call *call, const dc_description *layer);
void dc_recurrent_backward(dc_recurrent *recurrent, const dc_host_call *call, const dc_description *layer,
                           float *input_delta);
void dc_recurrent_update(const dc_recurrent *recurrent, const dc_description *layer, const dc_update_rule *rule);

#endif
