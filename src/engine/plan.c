/* Makes a plan, tells whether it still holds, and frees it. */
#include "engine/plan.h"

#include "base/parallel.h"

#include <stdlib.h>
#include <string.h>

typedef struct dc_plan_block {
    struct dc_plan_block *next;
    max_align_t data[];
} block;

void *dc_plan_allocate(dc_graph_plan *plan, size_t count, size_t size) {
    block *fresh = calloc(1, sizeof *fresh + count * size);
    if (!fresh) {
        plan->out_of_memory = true;
        return NULL;
    }
    fresh->next = plan->blocks;
    plan->blocks = fresh;
    return fresh->data;
}

static dc_status copy_descriptions(dc_graph_plan *plan) {
    plan->layers = dc_plan_allocate(plan, (size_t)plan->graph.count, sizeof *plan->layers);
    for (int i = 0; plan->layers && i < plan->graph.count; i++) {
        dc_description *copy = memcpy(&plan->layers[i].planned, &plan->graph.layers[i], sizeof *copy);
        int *sources = copy->source_count ? dc_plan_allocate(plan, (size_t)copy->source_count, sizeof(int)) : NULL;
        if (sources) copy->sources = memcpy(sources, copy->sources, (size_t)copy->source_count * sizeof(int));
    }
    return plan->out_of_memory ? DC_NO_MEMORY : DC_OK;
}

static dc_status plan_operations(dc_graph_plan *plan, dc_refusal *refusal) {
    for (dc_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        for (int i = 0; i < step->op.input_count; i++) step->op.inputs[i].has_dx = step->inputs[i].dx.buffer != NULL;
        dc_status status = step->kind->plan ? step->kind->plan(&step->op, &step->needs) : DC_OK;
        *refusal = (dc_refusal){step->op.index, step->needs.refusal};
        if (status != DC_OK) return status;
    }
    return DC_OK;
}

/* Values, gradient and three of its own for each step; values and gradient for each foreign layer and the input. */
static size_t most_buffers(const dc_graph_plan *plan) {
    return 5 * (size_t)plan->step_count + 2 * ((size_t)plan->graph.count + 1);
}

static dc_status make(dc_graph_plan *plan, dc_refusal *refusal) {
    const dc_graph *graph = &plan->graph;
    *refusal = (dc_refusal){-1, "the batch must be from 1 to 1048576 images"};
    if (graph->batch < 1 || graph->batch > 1 << 20) return DC_INVALID;
    dc_status status = copy_descriptions(plan);
    if (status == DC_OK) status = dc_make_steps(plan, refusal);
    if (status != DC_OK) return status;
    plan->buffers = dc_plan_allocate(plan, most_buffers(plan), sizeof *plan->buffers);
    if (plan->buffers) dc_route_gradients(plan);
    if (plan->out_of_memory) return DC_NO_MEMORY;
    status = plan_operations(plan, refusal);
    if (status != DC_OK) return status;
    refusal->layer = -1;
    return dc_place_buffers(plan);
}

dc_status dc_graph_plan_create(const dc_graph *graph, dc_refusal *refusal, dc_graph_plan **out) {
    dc_graph_plan *plan = *out = malloc(sizeof *plan);
    *refusal = (dc_refusal){.layer = -1};
    if (plan) *plan = (dc_graph_plan){.graph = *graph, .threads = dc_default_threads(), .weights_version = 1};
    dc_status status = plan ? make(plan, refusal) : DC_NO_MEMORY;
    if (status == DC_OK) return DC_OK;
    if (status == DC_NO_MEMORY || !refusal->reason) refusal->reason = dc_status_text(status);
    dc_graph_plan_destroy(plan);
    *out = NULL;
    return status;
}

void dc_graph_plan_destroy(dc_graph_plan *plan) {
    if (!plan) return;
    for (int i = 0; i < plan->step_count; i++) {
        const dc_step *step = &plan->steps[i];
        if (step->op.state) (step->kind->release ? step->kind->release : free)(step->op.state);
    }
    dc_free_arena(plan);
    for (block *next; plan->blocks; plan->blocks = next) {
        next = plan->blocks->next;
        free(plan->blocks);
    }
    free(plan);
}

size_t dc_graph_plan_bytes(const dc_graph_plan *plan) { return (size_t)plan->arena_floats * sizeof(float); }

static bool same_bytes(const void *a, const void *b, size_t size) { return size == 0 || memcmp(a, b, size) == 0; }
#define SAME(field) same_bytes(&a->field, &b->field, sizeof a->field)

static bool same_parameter(const dc_parameter *a, const dc_parameter *b) {
    return a->count == b->count && !a->values == !b->values && !a->updates == !b->updates;
}

static bool same_layer(const dc_description *a, const dc_description *b) {
    return SAME(type) && SAME(foreign) && SAME(shape) && SAME(window) && SAME(activation) && SAME(channel_norm) &&
           SAME(options) && SAME(frozen) && SAME(visible) && SAME(batch_norm.present) && SAME(source_count) &&
           same_bytes(a->sources, b->sources, (size_t)a->source_count * sizeof(int)) && !a->output == !b->output &&
           !a->delta == !b->delta && same_parameter(&a->parameters.weights, &b->parameters.weights) &&
           same_parameter(&a->parameters.biases, &b->parameters.biases) &&
           same_parameter(&a->parameters.scales, &b->parameters.scales);
}

bool dc_graph_plan_fits(const dc_graph_plan *plan, const dc_graph *graph) {
    const dc_graph *a = &plan->graph, *b = graph;
    bool fits = a->layers == b->layers && SAME(count) && SAME(input) && SAME(batch) && SAME(training) &&
                SAME(backward) && SAME(input_gradient) && SAME(weights_may_change) && SAME(algorithm) &&
                plan->threads == dc_default_threads();
    for (int i = 0; fits && i < graph->count; i++) fits = same_layer(&plan->layers[i].planned, &graph->layers[i]);
    return fits;
}
