#include "train/average.h"

#include <math.h>
#include <string.h>

static bool is_averaged(const dc_layer *layer, const dc_tensor *tensor) {
    return layer->type == DC_LAYER_CONVOLUTIONAL && strncmp(tensor->name, "rolling", strlen("rolling")) != 0;
}

size_t dc_average_floats(const dc_network *network) {
    if (dc_layer_float(dc_network_layer(network, -1), "ema_alpha") == 0) return 0;
    size_t count = 0;
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        for (int t = 0; t < layer->tensor_count; t++)
            if (is_averaged(layer, &layer->tensors[t])) count += (size_t)layer->tensors[t].count;
    }
    return count;
}

void dc_average_follow(dc_engine *engine, int iteration, float *average) {
    const dc_network *network = dc_engine_network(engine);
    const dc_layer *net = dc_network_layer(network, -1);
    float kept = (float)dc_layer_float(net, "ema_alpha");
    int last = dc_layer_int(net, "max_batches"), applied_at = last - 1000;
    if (kept == 0 || iteration < last / 2 || iteration > applied_at) return;
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        for (const dc_tensor *tensor = layer->tensors; tensor < layer->tensors + layer->tensor_count; tensor++) {
            if (!is_averaged(layer, tensor)) continue;
            float *values = dc_engine_array(engine, i, tensor->name, DC_VALUES);
            if (isnan(average[0])) memcpy(average, values, (size_t)tensor->count * sizeof *values);
            if (iteration == applied_at)
                memcpy(values, average, (size_t)tensor->count * sizeof *values);
            else
                for (int64_t k = 0; k < tensor->count; k++) average[k] = kept * average[k] + (1 - kept) * values[k];
            average += tensor->count;
        }
    }
    if (iteration == applied_at) dc_engine_weights_changed(engine);
}
