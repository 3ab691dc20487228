#include "engine/api/parameters.h"

#include "base/integers.h"
#include "base/parallel.h"
#include "engine/api/starting_values.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, DRAWN_AT_ONCE = 1 << 16 };

/* Huge pages save most of the page faults of loading a large model. */
static bool allocate(float **array, size_t count) {
    size_t bytes = count * sizeof **array;
    void *memory;
    if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE, bytes) != 0) return false;
    if (bytes >= HUGE_PAGE) madvise(memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    *array = memory;
    return true;
}

static void zero(float *array, size_t count) {
    if (array) memset(array, 0, count * sizeof *array);
}

static bool allocate_zeros(float **array, size_t count) {
    if (*array || count == 0) return true;
    if (!allocate(array, count)) return false;
    zero(*array, count);
    return true;
}

static dc_parameter *find_parameter(dc_parameters *parameters, const char *name) {
    if (strcmp(name, "weights") == 0) return &parameters->weights;
    if (strcmp(name, "biases") == 0) return &parameters->biases;
    return strcmp(name, "scales") == 0 ? &parameters->scales : NULL;
}

/* Where the pointer to an array is kept, or null. */
static float **find_slot(dc_parameters *parameters, const char *name, dc_array array) {
    dc_parameter *parameter = find_parameter(parameters, name);
    if (!parameter && array == DC_VALUES && strcmp(name, "rolling_mean") == 0) return &parameters->rolling_mean;
    if (!parameter && array == DC_VALUES && strcmp(name, "rolling_variance") == 0) return &parameters->rolling_variance;
    if (!parameter) return NULL;
    switch (array) {
    case DC_VALUES: return &parameter->values;
    case DC_UPDATES: return &parameter->updates;
    case DC_ADAM_M: return &parameter->m;
    case DC_ADAM_V: return &parameter->v;
    }
    return NULL;
}

float *dc_find_array(const dc_description *layer, const char *name, dc_array array) {
    dc_parameters parameters = layer->parameters;
    float **slot = find_slot(&parameters, name, array);
    return slot ? *slot : NULL;
}

static void share(dc_description *layer, dc_parameters owners) {
    layer->parameters = owners;
    if (layer->batch_norm.present) return;
    layer->parameters.scales = (dc_parameter){0};
    layer->parameters.rolling_mean = NULL;
    layer->parameters.rolling_variance = NULL;
}

dc_status dc_allocate_values(const dc_network *network, dc_description *layers) {
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        if (layer->shares >= 0) share(&layers[i], layers[layer->shares].parameters);
        for (const dc_tensor *tensor = layer->tensors; tensor < layer->tensors + layer->tensor_count; tensor++) {
            float **values = find_slot(&layers[i].parameters, tensor->name, DC_VALUES);
            if (!values || !allocate(values, (size_t)tensor->count)) return DC_NO_MEMORY;
            dc_parameter *parameter = find_parameter(&layers[i].parameters, tensor->name);
            if (parameter) parameter->count = (size_t)tensor->count;
        }
    }
    return DC_OK;
}

static bool allocate_updates(dc_parameter *parameter, bool adam) {
    if (!allocate_zeros(&parameter->updates, parameter->count)) return false;
    return !adam ||
           (allocate_zeros(&parameter->m, parameter->count) && allocate_zeros(&parameter->v, parameter->count));
}

dc_status dc_allocate_updates(const dc_network *network, dc_description *layers) {
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        dc_parameters *parameters = &layers[i].parameters;
        /* Darknet's other layers keep to SGD. */
        bool adam = layer->type == DC_LAYER_CONVOLUTIONAL && dc_layer_int(dc_network_layer(network, -1), "adam");
        if (layer->shares >= 0)
            share(&layers[i], layers[layer->shares].parameters);
        else if (!allocate_updates(&parameters->weights, adam) || !allocate_updates(&parameters->biases, adam) ||
                 !allocate_updates(&parameters->scales, adam))
            return DC_NO_MEMORY;
    }
    return DC_OK;
}

static void free_parameter(const dc_parameter *parameter) {
    free(parameter->values);
    free(parameter->updates);
    free(parameter->m);
    free(parameter->v);
}

void dc_free_parameters(dc_description *layers, int count) {
    for (int i = 0; layers && i < count; i++) {
        if (layers[i].shares_weights) continue;
        dc_parameters *parameters = &layers[i].parameters;
        free_parameter(&parameters->weights);
        free_parameter(&parameters->biases);
        free_parameter(&parameters->scales);
        free(parameters->rolling_mean);
        free(parameters->rolling_variance);
    }
}

static void forget(const dc_parameter *parameter) {
    zero(parameter->updates, parameter->count);
    zero(parameter->m, parameter->count);
    zero(parameter->v, parameter->count);
}

void dc_forget_training(const dc_description *layers, int count) {
    for (int i = 0; i < count; i++) {
        forget(&layers[i].parameters.weights);
        forget(&layers[i].parameters.biases);
        forget(&layers[i].parameters.scales);
    }
}

typedef struct drawing {
    const dc_layer *layer;
    const dc_tensor *tensor;
    uint64_t seed;
    float *values;
} drawing;

static void draw_part(const void *context, ptrdiff_t part) {
    const drawing *job = context;
    ptrdiff_t first = part * DRAWN_AT_ONCE;
    ptrdiff_t count = dc_min(job->tensor->count - first, DRAWN_AT_ONCE);
    dc_starting_values(job->layer, job->tensor, job->seed, (size_t)first, (size_t)count, job->values + first);
}

void dc_draw_tensor(const dc_layer *layer, const dc_tensor *tensor, uint64_t seed, const dc_description *description) {
    drawing job = {
        .layer = layer, .tensor = tensor, .seed = seed, .values = dc_find_array(description, tensor->name, DC_VALUES)};
    ptrdiff_t parts = dc_ceil_div(tensor->count, DRAWN_AT_ONCE);
    dc_parallel(parts > 1 ? dc_default_threads() : 1, parts, draw_part, &job);
}
