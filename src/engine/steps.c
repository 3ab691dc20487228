/* Turns layers into steps on tensors. A route becomes views where it can, a shortcut is folded into the convolution
 * before it, and a step that changes the layout goes wherever a reader needs the other one. */
#include "engine/builder.h"
#include "engine/convolution/convolution.h"
#include "engine/ops/ops.h"

#include <stdlib.h>

static bool same_shape(dc_shape a, dc_shape b) { return a.c == b.c && a.h == b.h && a.w == b.w; }

static bool has_later_parts(const builder *b, const dc_description *layer) {
    return layer->channel_norm || layer->window.antialiasing ||
           (layer->type == DC_LAYER_CONVOLUTIONAL && layer->options.convolutional.assisted_excitation &&
            b->graph->training);
}

/* The plain shortcut that alone reads this convolution, and can be its last step; or -1. */
static int shortcut_to_fold(const builder *b) {
    const dc_description *layers = b->graph->layers, *convolution = layer_of(b);
    if (has_later_parts(b, convolution)) return -1;
    for (int i = b->index + 1; i < b->graph->count; i++) {
        const dc_description *next = &layers[i];
        if (layers[i - 1].visible || b->readers[i - 1] != 1) return -1;
        if (next->frozen.gradient != convolution->frozen.gradient) return -1;
        if (borrows_memory(next) && !changes_in_place(b, next)) continue;
        if (next->foreign || next->type != DC_LAYER_SHORTCUT || next->source_count != 1) return -1;
        bool plain = !next->parameters.weights.values && !next->channel_norm &&
                     same_shape(either(result_of(b, next->sources[0]))->shape, convolution->shape);
        return plain && (convolution->activation == DC_LINEAR || next->activation == DC_LINEAR) ? i : -1;
    }
    return -1;
}

static bool takes_channels_last(builder *b, const dc_op_kind *kind, result *const *inputs, int count, dc_shape shape) {
    if (!kind->takes_channels_last || must_be_planar(b)) return false;
    dc_op_input *trial = b->spare_op_inputs;
    for (int i = 0; i < count; i++)
        trial[i] = (dc_op_input){.x = dc_map_of(b->graph, &(dc_plan_tensor){.shape = either(inputs[i])->shape})};
    dc_op op = {.graph = b->graph, .layer = layer_of(b), .index = b->index, .input_count = count, .inputs = trial};
    op.y = dc_map_of(b->graph, &(dc_plan_tensor){.shape = shape});
    return kind->takes_channels_last(&op);
}

/* Planar saves a conversion where the inputs are planar already, and either the output must be or nothing is gained. */
static bool runs_planar(builder *b, const dc_op_kind *kind, result *const *inputs, int count, dc_shape shape) {
    bool all_planar = true, any_last = false;
    for (int i = 0; i < count; i++) {
        all_planar &= inputs[i]->planar != NULL;
        any_last |= inputs[i]->last != NULL;
    }
    if (all_planar && (layer_of(b)->visible || (!any_last && kind != &dc_convolution_op))) return true;
    return !takes_channels_last(b, kind, inputs, count, shape);
}

static result add_operation(builder *b, const dc_op_kind *kind, result *const *inputs, int count, dc_shape shape) {
    bool planar = runs_planar(b, kind, inputs, count, shape);
    for (int i = 0; i < count; i++) in_layout(b, inputs[i], planar);
    dc_step *step = add_step(b, kind, new_tensor(b, shape, planar));
    for (int i = 0; i < count; i++) add_input(b, step, planar ? inputs[i]->planar : inputs[i]->last);
    return only(step->output);
}

static result add_convolution(builder *b, result *input, dc_shape shape) {
    if (runs_planar(b, &dc_convolution_op, &input, 1, shape))
        return add_operation(b, dc_op_kind_of(layer_of(b)), &input, 1, shape);
    dc_plan_tensor *x = either(input);
    if (x->wants_gradient || !dc_convolution_reads_planar(layer_of(b), x->shape)) x = in_layout(b, input, false);
    int shortcut = shortcut_to_fold(b);
    const dc_description *added = shortcut < 0 ? NULL : &b->graph->layers[shortcut];
    dc_plan_tensor *addend = added ? in_layout(b, result_of(b, added->sources[0]), false) : NULL;

    dc_step *step = add_step(b, &dc_convolution_op, new_tensor(b, shape, false));
    add_input(b, step, x);
    if (added) {
        add_input(b, step, addend);
        step->op.folded_shortcut = added;
        b->folded = shortcut;
    }
    dc_step *before = step > b->plan->steps ? step - 1 : NULL;
    if (before && before->output == x && before->kind == &dc_convolution_op && before->op.index == b->index - 1 &&
        b->readers[b->index - 1] == 1) {
        before->op.leaves = dc_convolution_takes_over(&before->op, &step->op);
        if (before->op.leaves) step->op.before = &before->op;
    }
    return only(step->output);
}

/* The other layout's copy would be stale afterwards, so a visible one is the one to change. */
static void add_in_place(builder *b, const dc_op_kind *kind, result *r) {
    bool planar = r->planar || runs_planar(b, kind, &r, 1, either(r)->shape);
    dc_plan_tensor *x = in_layout(b, r, planar);
    dc_plan_tensor *y = new_view(b, x, 0, x->shape.c);
    y->wants_gradient = false;
    add_input(b, add_step(b, kind, y), x);
    *r = only(y);
}

/* An antialiased layer runs at stride 1. */
static dc_shape shape_before_blur(const dc_description *layer, dc_shape input) {
    const dc_window *w = &layer->window;
    if (!w->antialiasing) return layer->shape;
    bool across_channels = layer->type == DC_LAYER_MAXPOOL && layer->options.maxpool.depth;
    int growth = across_channels ? 0 : w->pad_before + w->pad_after - (int)dc_max(w->dilation, 1) * (w->size - 1);
    return (dc_shape){layer->shape.c, input.h + growth, input.w + growth};
}

static bool learns(const dc_description *layer) {
    const dc_parameters *p = &layer->parameters;
    return !layer->frozen.parameters && (p->weights.updates || p->biases.updates || p->scales.updates);
}

static dc_status add_computing_layer(builder *b) {
    const dc_description *layer = layer_of(b);
    const dc_op_kind *kind = dc_op_kind_of(layer);
    b->refusal = "the engine does not run this type of layer";
    if (!kind) return DC_UNSUPPORTED;
    int count = dc_edge_count(layer);
    result **inputs = calloc((size_t)count + 1, sizeof(result *));
    if (!inputs) return DC_NO_MEMORY;
    for (int i = 0; i < count; i++) inputs[i] = input_of(b, i);
    dc_shape shape = count > 0 ? shape_before_blur(layer, either(input_of(b, 0))->shape) : layer->shape;

    result *r = &b->results[b->index];
    bool convolves = layer->type == DC_LAYER_CONVOLUTIONAL && count == 1;
    *r = convolves ? add_convolution(b, input_of(b, 0), shape) : add_operation(b, kind, inputs, count, shape);
    free(inputs);
    if (passes_gradient(b) && learns(layer)) either(r)->wants_gradient = true;
    if (layer->channel_norm) *r = add_operation(b, &dc_channel_norm_op, &r, 1, shape);
    if (convolves && layer->options.convolutional.assisted_excitation && b->graph->training)
        add_in_place(b, &dc_excitation_op, r);
    if (layer->window.antialiasing) *r = add_operation(b, &dc_blur_op, &r, 1, layer->shape);
    return DC_OK;
}

/* The network's input is not ours to change, so a first layer that works in place gets a copy. */
static dc_status copy_input(builder *b) {
    dc_shape shape = b->graph->input;
    dc_step *step = add_step(b, &dc_route_op, new_tensor(b, shape, true));
    dc_route_part *part = step->op.state = calloc(1, sizeof *part);
    if (!part) return DC_NO_MEMORY;
    part->count = (ptrdiff_t)shape.c * shape.h * shape.w;
    add_input(b, step, b->results[-1].planar);
    b->results[0] = only(step->output);
    return DC_OK;
}

static void make_visible(builder *b) {
    result *r = result_of(b, b->index);
    dc_plan_tensor *tensor = b->plan->layers[b->index].visible = in_layout(b, r, true);
    int unused;
    dc_plan_tensor *root = dc_root_of(tensor, &unused);
    if (root->visible_as == DC_HIDDEN) root->visible_as = b->index;
    if (!passes_gradient(b) || !layer_of(b)->delta) return;
    root->wants_gradient = tensor->wants_gradient = true;
    r->last = NULL; /* Later layers go through the planar tensor, so that the caller's delta gets their gradients. */
}

static const char *fault_of(const builder *b) {
    const dc_description *layer = layer_of(b);
    if (layer->foreign && (!layer->visible || !layer->output)) return "a foreign layer must have a visible output";
    if (!layer->foreign && (layer->shape.c < 1 || layer->shape.h < 1 || layer->shape.w < 1)) return "it has no output";
    for (int i = 0; i < dc_edge_count(layer); i++) {
        int source = dc_edge(layer, b->index, i);
        if (source < -1 || source >= b->index) return "it reads a layer that does not come before it";
    }
    return NULL;
}

static dc_status add_layer(builder *b) {
    const dc_description *layer = layer_of(b);
    dc_status status = DC_OK;
    if (layer->foreign) {
        b->results[b->index] = only(new_tensor(b, layer->shape, true));
    } else if (b->index == b->folded) {
        b->results[b->index] = *result_of(b, b->index - 1);
    } else if (borrows_memory(layer)) {
        if (b->index == 0) status = copy_input(b);
        if (status == DC_OK && changes_in_place(b, layer))
            add_in_place(b, dc_op_kind_of(layer), result_of(b, b->index));
    } else {
        status = layer->type == DC_LAYER_ROUTE ? dc_add_route(b) : add_computing_layer(b);
    }
    if (status == DC_OK && layer->visible) make_visible(b);
    return status;
}

/* A layer has up to four parts, each of which may need a conversion, and a conversion for each edge. */
enum { MOST_STEPS_OF_LAYER = 10 };

dc_status dc_make_steps(dc_graph_plan *plan, dc_refusal *refusal) {
    const dc_graph *graph = &plan->graph;
    size_t layers = (size_t)graph->count + 1, most = 1;
    builder b = {.plan = plan, .graph = graph, .folded = -1};
    for (b.index = 0; b.index < graph->count; b.index++) {
        *refusal = (dc_refusal){b.index, fault_of(&b)};
        if (refusal->reason) return DC_INVALID;
        most += MOST_STEPS_OF_LAYER + 2 * (size_t)dc_edge_count(layer_of(&b));
    }
    plan->steps = dc_plan_allocate(plan, most, sizeof *plan->steps);
    b.spare_tensors = dc_plan_allocate(plan, most, sizeof *b.spare_tensors);
    b.spare_inputs = dc_plan_allocate(plan, most, sizeof *b.spare_inputs);
    b.spare_op_inputs = dc_plan_allocate(plan, most, sizeof *b.spare_op_inputs);
    b.results = dc_plan_allocate(plan, layers, sizeof *b.results);
    b.readers = dc_plan_allocate(plan, layers, sizeof *b.readers);
    if (plan->out_of_memory) return DC_NO_MEMORY;
    b.results++;
    b.readers++;
    for (int i = 0; i < graph->count; i++)
        for (int edge = 0; edge < dc_edge_count(&graph->layers[i]); edge++)
            b.readers[dc_edge(&graph->layers[i], i, edge)]++;

    dc_plan_tensor *input = b.results[-1].planar = new_tensor(&b, graph->input, true);
    input->visible_as = -1;
    input->wants_gradient = graph->backward && graph->input_gradient;
    for (b.index = 0; b.index < graph->count; b.index++) {
        plan->layers[b.index].first_step = plan->step_count;
        dc_status status = add_layer(&b);
        plan->layers[b.index].end_step = plan->step_count;
        *refusal = (dc_refusal){b.index, b.refusal};
        if (status != DC_OK) return status;
    }
    return DC_OK;
}
