/* A host's layer in the engine's terms. */
#ifndef DC_PLUGIN_ADAPTER_DESCRIBE_H
#define DC_PLUGIN_ADAPTER_DESCRIBE_H

#include "plugin/adapter/mirror.h"

/* Whether the engine has this layer. Some heads still keep stock's loss. */
bool dc_engine_runs(const dc_host_layer *l);

/* The shape of a layer's own input. */
dc_shape dc_input_shape(const dc_host_layer *l);

/* Fills in all but `frozen`, `visible`, `output` and `delta`. The description may point into `l`. */
void dc_describe_layer(const dc_host_layer *l, dc_shape input, dc_description *out);

/* The same for a network's layers, with what depends on the other layers and on the mode. */
void dc_describe_network(const dc_host_network *network, const dc_host_layer *layers, bool training,
                         dc_description *out);

#endif
