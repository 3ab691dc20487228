/* Runs a plan's steps. The caller's buffers may have moved, so each step's maps are pointed at them afresh. */
#include "engine/convolution/convolution.h"
#include "engine/moves.h"
#include "engine/plan.h"

static float *start_of(const dc_graph_plan *plan, const dc_batch *batch, const dc_buffer *buffer) {
    if (!buffer) return NULL;
    if (buffer->home == DC_IN_ARENA) return plan->arena + buffer->offset;
    bool delta = buffer->home == DC_CALLERS_DELTA;
    if (buffer->layer < 0) return delta ? batch->input_delta : (float *)batch->input;
    const dc_description *layer = &plan->graph.layers[buffer->layer];
    return delta ? layer->delta : layer->output;
}

static void point(const dc_graph_plan *plan, const dc_batch *batch, dc_map *map, dc_place place) {
    float *start = start_of(plan, batch, place.buffer);
    map->data = start ? start + place.offset : NULL;
    if (start) map->pitch = place.pitch;
}

static const dc_op *bound(const dc_graph_plan *plan, const dc_batch *batch, dc_step *step) {
    dc_op *op = &step->op;
    for (int i = 0; i < op->input_count; i++) {
        point(plan, batch, &op->inputs[i].x, step->inputs[i].x);
        point(plan, batch, &op->inputs[i].dx, step->inputs[i].dx);
    }
    point(plan, batch, &op->y, step->y);
    point(plan, batch, &op->dy, step->dy);
    op->kept = start_of(plan, batch, step->kept);
    op->lasting = start_of(plan, batch, step->lasting);
    op->backward_map = start_of(plan, batch, step->backward_map);
    op->scratch = plan->arena;
    op->own_scratch = plan->arena + plan->scratch_floats;
    op->own_pitch = plan->own_floats;
    op->weights_version = plan->weights_version;
    op->batch = batch;
    return op;
}

dc_status dc_graph_forward(dc_graph_plan *plan, const dc_batch *batch, int layer) {
    dc_status status = DC_OK;
    for (int i = plan->layers[layer].first_step; i < plan->layers[layer].end_step && status == DC_OK; i++)
        status = plan->steps[i].kind->forward(bound(plan, batch, &plan->steps[i]));
    return status;
}

dc_status dc_graph_backward(dc_graph_plan *plan, const dc_batch *batch, int layer) {
    dc_status status = DC_OK;
    for (int i = plan->layers[layer].end_step - 1; i >= plan->layers[layer].first_step && status == DC_OK; i--) {
        dc_step *step = &plan->steps[i];
        if (!step->op.has_backward) continue;
        for (dc_clearing *clearing = step->clearings; clearing; clearing = clearing->next) {
            point(plan, batch, &clearing->map, clearing->place);
            dc_clear_map(&clearing->map);
        }
        if (step->kind->backward) status = step->kind->backward(bound(plan, batch, step));
    }
    return status;
}

void dc_graph_weights_changed(dc_graph_plan *plan) { plan->weights_version++; }

const float *dc_graph_output(const dc_graph_plan *plan, int layer) {
    dc_plan_tensor *visible = plan->layers[layer].visible;
    int unused;
    return visible ? start_of(plan, &(dc_batch){0}, dc_root_of(visible, &unused)->values.buffer) : NULL;
}

const char *dc_graph_method(const dc_graph_plan *plan, int layer, dc_pass pass) {
    for (int i = plan->layers[layer].first_step; i < plan->layers[layer].end_step; i++)
        if (plan->steps[i].kind == &dc_convolution_op) return dc_convolution_method(&plan->steps[i].op, pass);
    return "";
}

const dc_loss_report *dc_graph_loss(const dc_graph_plan *plan, int layer) { return &plan->layers[layer].report; }
