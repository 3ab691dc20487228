/* All that the plugin keeps for one network. A shallow copy of the network, as -map makes, shares it. */
#ifndef DC_PLUGIN_ADAPTER_STATE_H
#define DC_PLUGIN_ADAPTER_STATE_H

#include "engine/graph.h"
#include "plugin/adapter/adapter.h"

/* Memory that only grows. */
typedef struct dc_floats {
    float *values;
    size_t count;
} dc_floats;

typedef enum dc_pass_mode {
    DC_INFERRING,
    DC_TRAINING,
    DC_DIFFERENTIATING, /* a backward pass after a forward pass that did not train, as in `nightmare` */
    DC_PASS_MODES,
} dc_pass_mode;

/* The network as it was last run in one mode. */
typedef struct dc_planned {
    dc_description *layers;
    dc_graph graph;
    dc_graph_plan *plan;
    bool all_visible;
} dc_planned;

struct dc_adapted_layer {
    struct dc_adapter *adapter;
    int index;
    dc_host_passes stock;
    dc_freezing frozen;             /* in the last training pass */
    dc_floats spare_delta;          /* for a visible layer that the host gave none */
    struct dc_recurrent *recurrent; /* for a [crnn] or a [conv_lstm] that we run */
};

typedef struct dc_adapter {
    int count;
    int unreleased; /* layers that Darknet has not freed */
    dc_adapted_layer *layers;
    struct dc_cfg_source *cfg;
    dc_host_network attached;
    bool heads_only; /* DARKCONV_OUTPUTS=heads */
    dc_planned modes[DC_PASS_MODES];
    dc_floats stock_delta; /* what a stock backward pass writes to */

    /* The pass under way. */
    dc_host_network network;
    dc_host_layer *mirrors;
    dc_pass_mode mode;
    dc_batch batch;
    int next_forward; /* the layer that would go on with it, or 0 */
} dc_adapter;

/* At least `count` values, with any content; fatal when memory runs out. */
float *dc_reserve(dc_floats *floats, size_t count, int layer_index);

/* plans.c: reads the network afresh, and makes sure that the mode's plan fits it. Returns whether the plan is new. */
bool dc_prepare_pass(dc_adapter *adapter, const dc_host_call *call, dc_pass_mode mode);

/* buffers.c: gives each visible layer's description its output and its delta, and frees what the host need not keep. */
void dc_bind_buffers(dc_adapter *adapter, dc_planned *planned);
/* Tells the system which of the host's buffers a new plan will use. */
void dc_advise_buffers(const dc_adapter *adapter, const dc_planned *planned);

static inline size_t dc_shape_floats(dc_shape shape) { return (size_t)shape.c * (size_t)shape.h * (size_t)shape.w; }

/* A [dropout] or an [empty] has the buffers of the layer before it. */
static inline bool dc_borrows_buffers(dc_layer_type type) { return type == DC_LAYER_DROPOUT || type == DC_LAYER_EMPTY; }

#endif
