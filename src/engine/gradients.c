/* Walks the steps backward, as the backward pass will, to settle where each gradient lives and who writes it first. */
#include "engine/moves.h"
#include "engine/plan.h"

/* A tensor's share of its root's gradient, in groups of channels. A planar gradient is one group. */
typedef struct share {
    dc_plan_tensor *root;
    int first_channel;
    ptrdiff_t first, end;
} share;

static share share_of(dc_plan_tensor *tensor) {
    share s = {.end = 1};
    s.root = dc_root_of(tensor, &s.first_channel);
    if (tensor->planar) return s;
    s.first = s.first_channel / DC_CHANNEL_STEP;
    s.end = s.first + dc_ceil_div(tensor->shape.c, DC_CHANNEL_STEP);
    return s;
}

static bool has_callers_delta(const dc_graph_plan *plan, const dc_plan_tensor *root) {
    return root->visible_as == -1 || (root->visible_as >= 0 && plan->graph.layers[root->visible_as].delta);
}

static bool is_untouched(const dc_graph_plan *plan, share s) {
    if (has_callers_delta(plan, s.root)) return false;
    for (ptrdiff_t i = s.first; s.root->written && i < s.end; i++)
        if (s.root->written[i]) return false;
    return true;
}

static dc_place place_of(dc_graph_plan *plan, share s) {
    if (!s.root->gradient.buffer) s.root->gradient = dc_new_place(plan, s.root, true);
    dc_place place = s.root->gradient;
    place.offset += s.first_channel;
    return place;
}

/* Marks a share as written. Where `step` is given, it first zeroes whatever part of the share was not. */
static void fill(dc_graph_plan *plan, share s, dc_step *step) {
    dc_plan_tensor *root = s.root;
    if (has_callers_delta(plan, root)) return;
    if (!root->written) root->written = dc_plan_allocate(plan, (size_t)share_of(root).end, sizeof(bool));
    dc_clearing *run = NULL;
    for (ptrdiff_t i = s.first; root->written && i < s.end; i++) {
        bool clears = step && !root->written[i];
        root->written[i] = true;
        if (!clears) {
            run = NULL;
        } else if (run) {
            run->map.channels += DC_CHANNEL_STEP;
        } else if ((run = dc_plan_allocate(plan, 1, sizeof *run))) {
            *run = (dc_clearing){step->clearings, root->gradient, dc_map_of(&plan->graph, root)};
            run->place.offset += i * DC_CHANNEL_STEP;
            if (!root->planar) run->map.channels = DC_CHANNEL_STEP;
            step->clearings = run;
        }
    }
}

/* A folded shortcut hands its gradient on unchanged, so its source can take over the very memory. */
static bool inherits(const dc_step *step, int input, share s) {
    return input == 1 && step->op.folded_shortcut && !s.root->gradient.buffer &&
           s.root->shape.c == step->output->shape.c;
}

static void plan_input(dc_graph_plan *plan, dc_step *step, int input) {
    dc_plan_tensor *tensor = step->inputs[input].tensor;
    if (!tensor->wants_gradient) return;
    share s = share_of(tensor);
    bool overwrites = is_untouched(plan, s);
    if (inherits(step, input, s)) s.root->gradient = step->dy;
    step->inputs[input].dx = place_of(plan, s);
    step->op.inputs[input].mode = overwrites ? DC_OVERWRITE : DC_ACCUMULATE;
    fill(plan, s, overwrites ? NULL : step);
}

void dc_route_gradients(dc_graph_plan *plan) {
    for (dc_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (!step->kind->is_loss || !plan->graph.training) continue;
        share s = share_of(step->output);
        step->dy = place_of(plan, s);
        fill(plan, s, NULL);
    }
    for (int i = plan->step_count - 1; i >= 0; i--) {
        dc_step *step = &plan->steps[i];
        share s = share_of(step->output);
        bool frozen = step->op.layer->frozen.gradient && step->kind != &dc_layout_op;
        if (frozen || !step->output->wants_gradient || is_untouched(plan, s)) continue;
        step->op.has_backward = true;
        step->dy = place_of(plan, s);
        fill(plan, s, step);
        /* A convolution passes on its shortcut's gradient before it makes its own input's. */
        if (step->op.folded_shortcut) plan_input(plan, step, 1);
        for (int input = 0; input < (step->op.folded_shortcut ? 1 : step->op.input_count); input++)
            plan_input(plan, step, input);
    }
}
