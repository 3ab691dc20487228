/* The values that a network's tensors hold before any training. They follow Darknet's distributions, except that a
 * rolling variance starts at 1: Darknet's 0 makes an untrained network's predictions overflow. */
#ifndef DC_ENGINE_API_STARTING_VALUES_H
#define DC_ENGINE_API_STARTING_VALUES_H

#include <darkconv/network.h>

/* Writes values [first, first + count) of one of a layer's tensors. They depend on nothing but the arguments. */
void dc_starting_values(const dc_layer *layer, const dc_tensor *tensor, uint64_t seed, size_t first, size_t count,
                        float *values);

#endif
