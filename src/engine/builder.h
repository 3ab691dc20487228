/* What steps.c and routes.c build a plan's steps with. */
#ifndef DC_ENGINE_BUILDER_H
#define DC_ENGINE_BUILDER_H

#include "engine/moves.h"
#include "engine/plan.h"

/* A layer's output, in one layout or in both. */
typedef struct result {
    dc_plan_tensor *last, *planar;
} result;

typedef struct builder {
    dc_graph_plan *plan;
    const dc_graph *graph;
    int index;       /* of the layer at hand */
    result *results; /* from index -1. A layer that works in place shares its owner's */
    int *readers;    /* from index -1: how many edges lead to each layer */
    int folded;      /* the last shortcut that was folded into a convolution, or -1 */
    dc_plan_tensor *spare_tensors;
    dc_step_input *spare_inputs;
    dc_op_input *spare_op_inputs;
    const char *refusal;
} builder;

static inline const dc_description *layer_of(const builder *b) { return &b->graph->layers[b->index]; }

/* As in Darknet, a [dropout] or an [empty] has the memory of the layer before it. */
static inline bool borrows_memory(const dc_description *layer) {
    return !layer->foreign && (layer->type == DC_LAYER_DROPOUT || layer->type == DC_LAYER_EMPTY);
}

static inline bool changes_in_place(const builder *b, const dc_description *layer) {
    return borrows_memory(layer) && layer->type == DC_LAYER_DROPOUT && b->graph->training;
}

static inline result *result_of(const builder *b, int index) {
    while (index > 0 && borrows_memory(&b->graph->layers[index])) index--;
    return &b->results[index];
}

static inline result *input_of(const builder *b, int edge) {
    return result_of(b, dc_edge(layer_of(b), b->index, edge));
}

static inline dc_plan_tensor *either(const result *r) { return r->last ? r->last : r->planar; }

static inline result only(dc_plan_tensor *tensor) {
    return tensor->planar ? (result){.planar = tensor} : (result){tensor};
}

static inline dc_plan_tensor *new_tensor(builder *b, dc_shape shape, bool planar) {
    *b->spare_tensors = (dc_plan_tensor){.shape = shape, .planar = planar, .visible_as = DC_HIDDEN};
    return b->spare_tensors++;
}

static inline dc_plan_tensor *new_view(builder *b, dc_plan_tensor *parent, int first_channel, int channels) {
    dc_plan_tensor *view = new_tensor(b, (dc_shape){channels, parent->shape.h, parent->shape.w}, parent->planar);
    view->parent = parent;
    view->first_channel = first_channel;
    view->wants_gradient = parent->wants_gradient;
    return view;
}

static inline bool passes_gradient(const builder *b) { return b->graph->backward && !layer_of(b)->frozen.gradient; }

/* Its inputs follow, through add_input(). */
static inline dc_step *add_step(builder *b, const dc_op_kind *kind, dc_plan_tensor *output) {
    dc_step *step = &b->plan->steps[b->plan->step_count++];
    *step = (dc_step){.kind = kind, .inputs = b->spare_inputs, .output = output};
    step->op = (dc_op){.graph = b->graph,
                       .layer = layer_of(b),
                       .index = b->index,
                       .inputs = b->spare_op_inputs,
                       .y = dc_map_of(b->graph, output),
                       .dy = dc_map_of(b->graph, output),
                       .report = &b->plan->layers[b->index].report};
    return step;
}

static inline void add_input(builder *b, dc_step *step, dc_plan_tensor *tensor) {
    *b->spare_inputs++ = (dc_step_input){.tensor = tensor};
    *b->spare_op_inputs++ = (dc_op_input){.x = dc_map_of(b->graph, tensor), .dx = dc_map_of(b->graph, tensor)};
    step->op.input_count++;
    if (tensor->wants_gradient && (passes_gradient(b) || step->kind == &dc_layout_op))
        step->output->wants_gradient = true;
}

static inline dc_plan_tensor *in_layout(builder *b, result *r, bool planar) {
    dc_plan_tensor **wanted = planar ? &r->planar : &r->last;
    if (!*wanted) {
        dc_plan_tensor *other = either(r);
        *wanted = new_tensor(b, other->shape, planar);
        add_input(b, add_step(b, &dc_layout_op, *wanted), other);
    }
    return *wanted;
}

/* A backward pass outside training has only planar operations. */
static inline bool must_be_planar(const builder *b) { return b->graph->backward && !b->graph->training; }

/* Makes the result of the [route] at hand. */
dc_status dc_add_route(builder *b);

#endif
