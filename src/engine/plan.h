/* What a plan holds, and the three stages that make it: steps, gradients, memory. */
#ifndef DC_ENGINE_PLAN_H
#define DC_ENGINE_PLAN_H

#include "engine/op.h"

/* Memory for one tensor's values, its gradient, or a step's own use. Times count the steps forward, then backward. */
typedef struct dc_buffer {
    enum { DC_IN_ARENA, DC_CALLERS_OUTPUT, DC_CALLERS_DELTA } home;
    int layer; /* whose output or delta it is; -1 for the network's input */
    ptrdiff_t floats, offset;
    int first_use, last_use;
} dc_buffer;

/* Where a map starts. */
typedef struct dc_place {
    dc_buffer *buffer; /* null for nowhere */
    ptrdiff_t offset, pitch;
} dc_place;

/* A tensor has memory of its own, or is a view of some channels of its parent. Its gradient is the same view of its
 * parent's gradient. */
typedef struct dc_plan_tensor {
    dc_shape shape;
    bool planar, wants_gradient;
    struct dc_plan_tensor *parent;
    int first_channel;
    /* Only in a tensor with no parent: */
    int visible_as; /* the layer whose output the caller reads here, -1 for the input, or DC_HIDDEN */
    dc_place values, gradient;
    bool *written; /* while planning: which groups of DC_CHANNEL_STEP channels have a gradient yet */
} dc_plan_tensor;
enum { DC_HIDDEN = -2 };

/* Channels of a gradient that must be zeroed before a backward step, because it adds to them or reads them. */
typedef struct dc_clearing {
    struct dc_clearing *next;
    dc_place place;
    dc_map map;
} dc_clearing;

typedef struct dc_step_input {
    dc_plan_tensor *tensor;
    dc_place x, dx;
} dc_step_input;

typedef struct dc_step {
    const dc_op_kind *kind;
    dc_op op;
    dc_op_needs needs;
    dc_step_input *inputs;
    dc_plan_tensor *output;
    dc_place y, dy;
    dc_buffer *kept, *lasting, *backward_map;
    dc_clearing *clearings;
} dc_step;

typedef struct dc_layer_plan {
    dc_description planned; /* as it was, with a copy of its sources */
    int first_step, end_step;
    dc_plan_tensor *visible;
    dc_loss_report report;
} dc_layer_plan;

struct dc_graph_plan {
    dc_graph graph;
    int threads;
    dc_layer_plan *layers;
    dc_step *steps;
    int step_count;
    dc_buffer *buffers;
    int buffer_count;
    void *mapping;
    float *arena;                                       /* the first huge page of the mapping */
    ptrdiff_t arena_floats, scratch_floats, own_floats; /* first comes the scratch, then each worker's own */
    uint64_t weights_version;
    struct dc_plan_block *blocks;
    bool out_of_memory;
};

/* Zeroed memory that lasts as long as the plan. On failure it is null, and out_of_memory is set. */
void *dc_plan_allocate(dc_graph_plan *plan, size_t count, size_t size);

/* Turns the layers into steps on tensors, and chooses each one's layout. */
dc_status dc_make_steps(dc_graph_plan *plan, dc_refusal *refusal);
/* Decides which steps have a backward pass, where each gradient lives, and who overwrites it. */
void dc_route_gradients(dc_graph_plan *plan);
/* Gives every buffer its lifetime and its place in the arena. */
dc_status dc_place_buffers(dc_graph_plan *plan);
void dc_free_arena(dc_graph_plan *plan);

/* The tensor that owns this one's memory, and the channel of it at which this one starts. */
dc_plan_tensor *dc_root_of(dc_plan_tensor *tensor, int *first_channel);
/* New memory for a tensor with no parent. */
dc_place dc_new_place(dc_graph_plan *plan, const dc_plan_tensor *root, bool gradient);

static inline dc_map dc_map_of(const dc_graph *graph, const dc_plan_tensor *tensor) {
    return (dc_map){.batch = graph->batch,
                    .channels = tensor->shape.c,
                    .height = tensor->shape.h,
                    .width = tensor->shape.w,
                    .pitch = tensor->planar ? 0 : dc_padded(tensor->shape.c)};
}

#endif
