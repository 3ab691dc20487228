/* The parser's network as the engine's descriptions. */
#ifndef DC_ENGINE_API_DESCRIBE_H
#define DC_ENGINE_API_DESCRIBE_H

#include "engine/description.h"

/* One description for each layer, with no parameters yet. They point into the network, which must outlive them.
 * DC_UNSUPPORTED comes with a diagnostic for each layer that the engine does not run. */
dc_status dc_describe_network(const dc_network *network, dc_diagnostics *diagnostics, dc_description **out);
void dc_free_descriptions(dc_description *layers, int count);

/* Refuses the keys of [net] that would make Darknet train in a way that the engine does not. */
dc_status dc_check_trainable(const dc_network *network, dc_diagnostics *diagnostics);

/* Whether a layer's output is a prediction: a detector's head, or a [softmax]. */
bool dc_predicts(dc_layer_type type);
/* Whether Darknet counts a layer's cost in the loss. */
static inline bool dc_has_cost(dc_layer_type type) { return dc_predicts(type) || type == DC_LAYER_COST; }

/* Floats of truth for each image. */
size_t dc_truth_floats(const dc_network *network);

#endif
