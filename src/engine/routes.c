/* A route is a view of its source, or its sources are views of it. Only what cannot be is copied. */
#include "engine/builder.h"

#include <stdlib.h>

dc_plan_tensor *dc_root_of(dc_plan_tensor *tensor, int *first_channel) {
    for (*first_channel = 0; tensor->parent; tensor = tensor->parent) *first_channel += tensor->first_channel;
    return tensor;
}

/* Whether channels can be a view: it starts at a whole vector, and its padding is nobody's real channel. */
static bool can_be_view(int first, int count, int parent_channels) {
    return first % DC_CHANNEL_STEP == 0 && (count % DC_CHANNEL_STEP == 0 || first + count == parent_channels);
}

/* Has a source's producer write straight into the route, unless that source is already part of something larger. */
static bool move_into(dc_plan_tensor *source, dc_plan_tensor *route, int first_channel) {
    int unused;
    dc_plan_tensor *root = dc_root_of(source, &unused);
    if (root == route || root->shape.c != source->shape.c || root->wants_gradient != source->wants_gradient ||
        !can_be_view(first_channel, source->shape.c, route->shape.c))
        return false;
    root->parent = route;
    root->first_channel = first_channel;
    route->wants_gradient |= source->wants_gradient;
    return true;
}

static bool is_changed_in_place(const builder *b) {
    for (int i = b->index + 1; i < b->graph->count && borrows_memory(&b->graph->layers[i]); i++)
        if (changes_in_place(b, &b->graph->layers[i])) return true;
    return false;
}

static bool route_is_planar(const builder *b, int groups) {
    const dc_description *layer = layer_of(b);
    bool all_planar = true;
    for (int i = 0; i < layer->source_count; i++) {
        const result *source = input_of(b, i);
        dc_shape shape = either(source)->shape;
        if (shape.h != layer->shape.h || shape.w != layer->shape.w || shape.c % groups) return true;
        all_planar &= source->planar && (layer->visible || !source->last);
    }
    return all_planar || must_be_planar(b);
}

dc_status dc_add_route(builder *b) {
    const dc_description *layer = layer_of(b);
    int groups = (int)dc_max(layer->options.route.groups, 1), group = layer->options.route.group_id;
    bool planar = route_is_planar(b, groups);
    bool views = !planar && !is_changed_in_place(b) && !(b->graph->backward && layer->frozen.gradient);
    for (int i = 0; i < layer->source_count; i++) in_layout(b, input_of(b, i), planar);

    if (views && layer->source_count == 1) {
        dc_plan_tensor *source = input_of(b, 0)->last;
        int channels = source->shape.c / groups;
        if (channels == layer->shape.c && can_be_view(group * channels, channels, source->shape.c)) {
            b->results[b->index] = only(new_view(b, source, group * channels, channels));
            return DC_OK;
        }
    }
    dc_plan_tensor *route = new_tensor(b, layer->shape, planar);
    dc_step *step = add_step(b, &dc_route_op, route);
    dc_route_part *parts = step->op.state = calloc((size_t)layer->source_count + 1, sizeof *parts);
    if (!parts) return DC_NO_MEMORY;
    ptrdiff_t filled = 0;
    for (int i = 0; i < layer->source_count; i++) {
        dc_plan_tensor *source = planar ? input_of(b, i)->planar : input_of(b, i)->last;
        ptrdiff_t count = (ptrdiff_t)source->shape.c * (planar ? source->shape.h * source->shape.w : 1) / groups;
        if (!views || groups > 1 || !move_into(source, route, (int)filled)) {
            parts[step->op.input_count] = (dc_route_part){.from = group * count, .to = filled, .count = count};
            add_input(b, step, source);
        }
        filled += count;
    }
    b->results[b->index] = only(route);
    b->refusal = "its sources do not add up to its size";
    bool fills = filled == (ptrdiff_t)layer->shape.c * (planar ? layer->shape.h * layer->shape.w : 1);
    return fills && group >= 0 && group < groups ? DC_OK : DC_INVALID;
}
