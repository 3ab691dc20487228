/* The arrays that a standalone engine owns: each layer's values, and in training their updates and moments. */
#ifndef DC_ENGINE_API_PARAMETERS_H
#define DC_ENGINE_API_PARAMETERS_H

#include "engine/description.h"

#include <darkconv/engine.h>

/* The values are left unset. */
dc_status dc_allocate_values(const dc_network *network, dc_description *layers);
/* Zeros. It keeps the arrays that are already there, so it may be called again after DC_NO_MEMORY. */
dc_status dc_allocate_updates(const dc_network *network, dc_description *layers);
void dc_free_parameters(dc_description *layers, int count);

/* Null if the layer has no such array. */
float *dc_find_array(const dc_description *layer, const char *name, dc_array array);

void dc_draw_tensor(const dc_layer *layer, const dc_tensor *tensor, uint64_t seed, const dc_description *description);

/* Zeroes gradients, momentum and Adam's moments. */
void dc_forget_training(const dc_description *layers, int count);

#endif
