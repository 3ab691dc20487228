#include "engine/api/starting_values.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

/* Uniform within `spread` of `centre`. */
typedef struct distribution {
    float centre, spread;
} distribution;

static distribution distribution_of(const dc_layer *layer, const dc_tensor *tensor) {
    if (strcmp(tensor->name, "scales") == 0 || strcmp(tensor->name, "rolling_variance") == 0)
        return (distribution){.centre = 1};
    if (strcmp(tensor->name, "weights") != 0) return (distribution){.centre = 0};
    if (layer->type == DC_LAYER_IMPLICIT)
        return (distribution){.centre = (float)dc_layer_float(layer, "mean"),
                              .spread = (float)dc_layer_float(layer, "std")};
    bool weighs_channels = layer->type == DC_LAYER_CONVOLUTIONAL && strstr(layer->activation, "normalize_channels");
    if (layer->type == DC_LAYER_SHORTCUT || weighs_channels) return (distribution){.centre = 1};
    int64_t fan_in = layer->type == DC_LAYER_LOCAL ? tensor->dims[2] : tensor->count / tensor->dims[0];
    return (distribution){.spread = sqrtf(2.F / (float)fan_in)};
}

void dc_starting_values(const dc_layer *layer, const dc_tensor *tensor, uint64_t seed, size_t first, size_t count,
                        float *values) {
    distribution range = distribution_of(layer, tensor);
    uint32_t key = dc_scramble((uint32_t)seed ^ dc_scramble((uint32_t)(seed >> 32)));
    uint32_t counter = dc_scramble(key + (uint32_t)layer->index + 1) + (uint32_t)first;
    float scale = range.spread * 0x1p-31F;
    for (uint32_t i = 0; i < (uint32_t)count; i++)
        values[i] = range.centre + scale * (float)(int32_t)dc_scramble(counter + i);
}
