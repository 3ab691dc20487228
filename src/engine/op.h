/* An operation is one step of a plan: a layer, or a part of one. Each kind says what it needs, and runs both passes. */
#ifndef DC_ENGINE_OP_H
#define DC_ENGINE_OP_H

#include "engine/graph.h"
#include "simd/map.h"

/* One input of an operation. Two of them may be the same tensor; then the later one accumulates. */
typedef struct dc_op_input {
    dc_map x;
    dc_map dx;     /* null data: this gradient is not wanted */
    bool has_dx;   /* the same, known while planning */
    dc_write mode; /* overwriting must write every value of dx */
} dc_op_input;

/* What a channels-last convolution may leave to the one that alone reads it. */
typedef enum dc_left_work {
    DC_LEAVES_NOTHING,
    DC_LEAVES_ACTIVATION, /* in training: y holds z, before batch norm */
    DC_LEAVES_EVERYTHING, /* outside it: y holds nothing, and x must last until the reader has run */
} dc_left_work;

/* All of an operation's maps have one layout. While it is being planned they have shapes and that layout, no more. */
typedef struct dc_op {
    const dc_graph *graph;
    const dc_description *layer;
    const dc_description *folded_shortcut; /* that a channels-last convolution also runs, or null */
    dc_left_work leaves;                   /* to the next step */
    const struct dc_op *before;            /* the step that leaves work to this one, or null */
    int index;                             /* of the layer */
    int input_count;
    dc_op_input *inputs; /* in the order of dc_edge(); for a later part of a layer, the part before */
    dc_map y, dy;        /* the backward pass may use up dy */
    bool has_backward;
    void *state;        /* the kind's own, from plan() */
    float *kept;        /* lasts from the forward pass to the backward pass; null without one */
    float *scratch;     /* lasts for one pass */
    float *own_scratch; /* the same for worker 0 alone; the next worker's is `own_pitch` further on */
    ptrdiff_t own_pitch;
    float *backward_map;      /* lasts for the backward pass, and is shared among the workers as a map is */
    float *lasting;           /* lasts as long as the plan */
    uint64_t weights_version; /* from 1; it changes with each dc_graph_weights_changed() */
    const dc_batch *batch;
    dc_loss_report *report;
} dc_op;

/* All zeros when plan() is called. The buffers are aligned to a cache line. */
typedef struct dc_op_needs {
    ptrdiff_t kept, lasting, forward_scratch, backward_scratch, own_scratch, backward_map; /* floats */
    bool rereads_inputs, rereads_output; /* the backward pass reads x, or y */
    const char *refusal;                 /* why plan() failed */
} dc_op_needs;

typedef struct dc_op_kind {
    const char *name;
    /* Whether it has channels-last passes for this layer and these shapes; null for never. Planar always works. */
    bool (*takes_channels_last)(const dc_op *op);
    /* May be null. Fails with DC_UNSUPPORTED and a refusal, or with DC_NO_MEMORY. */
    dc_status (*plan)(dc_op *op, dc_op_needs *needs);
    void (*release)(void *state); /* null: free() */
    dc_status (*forward)(const dc_op *op);
    dc_status (*backward)(const dc_op *op);
    bool in_place; /* y is x, and dy is dx */
    bool is_loss;  /* in training, the forward pass overwrites dy with the loss's own gradient */
} dc_op_kind;

#endif
