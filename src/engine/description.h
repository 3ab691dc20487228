/* The engine's input: a plain description of each layer. The parser's network gives them, or a host's structs do. */
#ifndef DC_ENGINE_DESCRIPTION_H
#define DC_ENGINE_DESCRIPTION_H

#include "engine/ops/options.h"

#include <darkconv/block.h>
#include <darkconv/network.h>

/* Arrays in Darknet's order. Gradients are added to `updates` with Darknet's sign, so they point downhill. */
typedef struct dc_parameter {
    float *values, *updates; /* either may be null: the layer has no such parameter, or it does not learn */
    float *m, *v;            /* Adam's moments, or null */
    size_t count;
} dc_parameter;

typedef struct dc_parameters {
    dc_parameter weights, biases, scales;
    float *rolling_mean, *rolling_variance;
} dc_parameters;

typedef struct dc_batch_norm {
    bool present;
    float rolling_rate; /* how far one training pass moves the rolling statistics */
    float epsilon;      /* added to the variance */
    float root_epsilon; /* added to the root of the rolling variance, as pjreddie's Darknet does; else 0 */
} dc_batch_norm;

/* The activations that are not element-wise. */
typedef enum dc_channel_norm {
    DC_NO_CHANNEL_NORM,
    DC_CHANNEL_RELU,           /* normalize_channels */
    DC_CHANNEL_SOFTMAX,        /* normalize_channels_softmax */
    DC_CHANNEL_SOFTMAX_MAXVAL, /* normalize_channels_softmax_maxval */
} dc_channel_norm;

/* The cfg's keys that freeze a layer or change its update. */
typedef struct dc_learning_keys {
    int stopbackward, dont_update, burnin_update;
    bool onlyforward, train_only_bn, grad_centr;
    float rate_scale, clip;
} dc_learning_keys;

/* What those keys come to at one iteration; see update.h. All false is a layer that trains as usual. */
typedef struct dc_freezing {
    bool parameters; /* they get no gradient */
    bool gradient;   /* the layer has no backward pass */
    bool statistics; /* in training too, batch norm uses and keeps its rolling statistics */
} dc_freezing;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are grouped by when they are read
typedef struct dc_description {
    /* A change to any of these needs a new plan. */
    dc_layer_type type;
    bool foreign;   /* the caller runs it, so its inputs and its output must be visible */
    dc_shape shape; /* of the output, after any blur; a flat one is {n, 1, 1} */
    int source_count;
    const int *sources; /* absolute indices from layers= or from= */
    dc_window window;
    dc_activation activation; /* linear where there is a channel_norm */
    dc_channel_norm channel_norm;
    dc_batch_norm batch_norm;
    dc_layer_options options;
    dc_freezing frozen;
    bool visible; /* the caller may read the output, in planar form */

    /* These are read at each pass, so they may move between passes. Whether each is null is part of the plan. */
    dc_parameters parameters; /* a layer that shares weights has its owner's pointers */
    float *output;            /* where a visible output lives; null leaves that to the engine */
    float *delta; /* where the gradient at a visible output lives; null keeps it private. The engine adds to it, so the
                     caller zeroes or fills it before each backward pass. A loss overwrites its own. */

    /* For the update alone. */
    dc_learning_keys learning;
    bool shares_weights;
} dc_description;

/* The graph's edges. A layer reads the one before it, unless it is a route or has no input, and then its sources. */
static inline bool dc_reads_previous(const dc_description *layer) {
    return layer->type != DC_LAYER_ROUTE && layer->type != DC_LAYER_IMPLICIT;
}

static inline int dc_edge_count(const dc_description *layer) { return dc_reads_previous(layer) + layer->source_count; }

/* The layer at the other end of an edge of layer `index`; -1 is the network's input. */
static inline int dc_edge(const dc_description *layer, int index, int edge) {
    if (!dc_reads_previous(layer)) return layer->sources[edge];
    return edge == 0 ? index - 1 : layer->sources[edge - 1];
}

#endif
