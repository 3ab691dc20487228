/* Plans a network once for a size, a batch and a mode, and runs it.
 *
 * The plan settles each tensor's layout, place and lifetime, and which pass overwrites a gradient and which adds to it.
 * Tensors are private and channels-last unless a layer is marked visible. Where every layer is visible, each works in
 * the caller's planar buffers and nowhere else, so the caller may also write them, move them, or run one layer alone.
 */
#ifndef DC_ENGINE_GRAPH_H
#define DC_ENGINE_GRAPH_H

#include "engine/description.h"
#include "engine/ops/loss_report.h"

typedef struct dc_graph {
    const dc_description *layers; /* must stay at this address for as long as a plan is used */
    int count;
    dc_shape input;
    int batch;
    bool training;           /* batch statistics, dropout and losses */
    bool backward;           /* a backward pass may follow each forward pass, with or without `training` */
    bool input_gradient;     /* the backward pass reaches the network's input */
    bool weights_may_change; /* unseen, between any two passes; else call dc_graph_weights_changed() */
    dc_algorithm algorithm;  /* for channels-last convolutions, wherever it applies */
} dc_graph;

/* What one forward pass and its backward pass work on. */
typedef struct dc_batch {
    const float *input; /* planar */
    float *input_delta; /* planar, added to; only with input_gradient */
    const float *truth; /* in Darknet's layout for the network's losses; null for none */
    int truth_floats;   /* for each image */
    uint64_t seed;      /* for dropout and [crop] */
    uint64_t seen;      /* images trained on */
    uint64_t iteration;
} dc_batch;

typedef struct dc_graph_plan dc_graph_plan;

/* Why there is no plan. */
typedef struct dc_refusal {
    int layer; /* -1 for the network as a whole */
    const char *reason;
} dc_refusal;

/* Uses dc_default_threads(). Fills `refusal` unless it returns DC_OK. */
dc_status dc_graph_plan_create(const dc_graph *graph, dc_refusal *refusal, dc_graph_plan **out);
void dc_graph_plan_destroy(dc_graph_plan *plan);

/* Whether the plan still suits this graph and the present number of threads. */
bool dc_graph_plan_fits(const dc_graph_plan *plan, const dc_graph *graph);

/* One layer's share of a pass. Call each for every layer in turn, backward in reverse. A layer's work may have been
 * folded into a neighbour's, but a visible output is complete once its own layer has run, and so is a visible delta
 * once the layers after it have. For a foreign layer, call dc_graph_forward() after its own forward pass and
 * dc_graph_backward() before its own backward pass. The only failure is DC_NO_MEMORY. */
dc_status dc_graph_forward(dc_graph_plan *plan, const dc_batch *batch, int layer);
dc_status dc_graph_backward(dc_graph_plan *plan, const dc_batch *batch, int layer);

/* Says that parameters were rewritten, so that packed copies are made again. A training plan keeps none. */
void dc_graph_weights_changed(dc_graph_plan *plan);

/* A visible layer's planar output, after its forward pass; else null. */
const float *dc_graph_output(const dc_graph_plan *plan, int layer);

/* What a loss layer's last training pass found. All zeros for any other layer. */
const dc_loss_report *dc_graph_loss(const dc_graph_plan *plan, int layer);

/* How a layer's pass is run, for people: a convolution's algorithm, or "" for any other layer or a pass left out. */
const char *dc_graph_method(const dc_graph_plan *plan, int layer, dc_pass pass);

/* The memory that the plan holds. */
size_t dc_graph_plan_bytes(const dc_graph_plan *plan);

#endif
