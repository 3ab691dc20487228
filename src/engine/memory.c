/* One arena for a whole plan. Buffers whose lifetimes do not overlap share memory. */
#include "engine/plan.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

/* With a cache line to spare, for vectors that load past the end. */
static ptrdiff_t footprint(ptrdiff_t floats) { return dc_staggered(floats + DC_LINE_FLOATS); }

static dc_buffer *new_buffer(dc_graph_plan *plan, ptrdiff_t floats) {
    dc_buffer *buffer = &plan->buffers[plan->buffer_count++];
    *buffer = (dc_buffer){.floats = footprint(floats), .first_use = INT_MAX, .last_use = -1};
    return buffer;
}

dc_place dc_new_place(dc_graph_plan *plan, const dc_plan_tensor *root, bool gradient) {
    dc_map map = dc_map_of(&plan->graph, root);
    dc_place place = {.pitch = root->planar ? 0 : dc_pitch_for(map.channels)};
    place.buffer = new_buffer(plan, dc_map_pixels(&map) * (root->planar ? map.channels : place.pitch));
    if (root->visible_as == DC_HIDDEN) return place;
    const dc_description *layer = root->visible_as < 0 ? NULL : &plan->graph.layers[root->visible_as];
    place.buffer->layer = root->visible_as;
    if (!layer || (gradient ? layer->delta : layer->output)) {
        place.buffer->home = gradient ? DC_CALLERS_DELTA : DC_CALLERS_OUTPUT;
    } else if (!gradient) {
        place.buffer->last_use = INT_MAX;
    }
    return place;
}

static dc_place values_of(dc_graph_plan *plan, dc_plan_tensor *tensor) {
    int first_channel;
    dc_plan_tensor *root = dc_root_of(tensor, &first_channel);
    if (!root->values.buffer) root->values = dc_new_place(plan, root, false);
    dc_place place = root->values;
    place.offset += first_channel;
    return place;
}

static void use(dc_buffer *buffer, int time) {
    if (!buffer) return;
    if (time < buffer->first_use) buffer->first_use = time;
    if (time > buffer->last_use) buffer->last_use = time;
}

static void find_lifetimes(dc_graph_plan *plan, int forward) {
    dc_step *step = &plan->steps[forward];
    int backward = 2 * plan->step_count - 1 - forward;
    step->y = values_of(plan, step->output);
    use(step->y.buffer, forward);
    for (dc_step_input *input = step->inputs; input < step->inputs + step->op.input_count; input++) {
        input->x = values_of(plan, input->tensor);
        use(input->x.buffer, forward);
        if (!step->op.has_backward) continue;
        use(input->dx.buffer, backward);
        if (step->needs.rereads_inputs) use(input->x.buffer, backward);
    }
    if (step->op.leaves == DC_LEAVES_EVERYTHING) {
        use(step->inputs[0].x.buffer, forward + 1);
        step->y.buffer->floats = footprint(0);
    }
    if (step->kind->is_loss && plan->graph.training) use(step->dy.buffer, forward);
    if (step->needs.lasting) {
        step->lasting = new_buffer(plan, step->needs.lasting);
        use(step->lasting, 0);
        use(step->lasting, INT_MAX);
    }
    plan->scratch_floats = dc_max(plan->scratch_floats, footprint(step->needs.forward_scratch));
    plan->own_floats = dc_max(plan->own_floats, footprint(step->needs.own_scratch));
    if (!step->op.has_backward) return;
    if (step->needs.backward_map) step->backward_map = new_buffer(plan, step->needs.backward_map);
    use(step->backward_map, backward);
    plan->scratch_floats = dc_max(plan->scratch_floats, footprint(step->needs.backward_scratch));
    if (step->needs.kept) step->kept = new_buffer(plan, step->needs.kept);
    use(step->kept, forward);
    use(step->kept, backward);
    use(step->dy.buffer, backward);
    if (step->needs.rereads_output) use(step->y.buffer, backward);
}

static int by_first_use(const void *a, const void *b) {
    const dc_buffer *first = *(dc_buffer *const *)a, *second = *(dc_buffer *const *)b;
    if (first->first_use != second->first_use) return first->first_use < second->first_use ? -1 : 1;
    return first < second ? -1 : first > second;
}

/* Room for buffers that follow one another in time. */
typedef struct slot {
    ptrdiff_t floats, offset;
    int last_use;
} slot;

/* Of the free slots, the smallest that is large enough; or else the largest, to be grown. */
static slot *free_slot_for(const dc_buffer *buffer, slot *slots, int count) {
    slot *larger = NULL, *smaller = NULL;
    for (slot *s = slots; s < slots + count; s++) {
        if (s->last_use >= buffer->first_use) continue;
        if (s->floats < buffer->floats) {
            if (!smaller || s->floats > smaller->floats) smaller = s;
        } else if (!larger || s->floats < larger->floats ||
                   (s->floats == larger->floats && s->last_use > larger->last_use)) {
            larger = s;
        }
    }
    return larger ? larger : smaller;
}

/* A buffer lies in the middle of its slot. Workers share out a map's pixels in order, so memory then stays with the
 * same half of them from one buffer to the next. Where those halves are on separate dies, taking a cache line over from
 * the other costs more than fetching it from memory. */
static void assign_offsets(dc_graph_plan *plan, dc_buffer **order, slot *slots, int count) {
    qsort(order, (size_t)count, sizeof(dc_buffer *), by_first_use);
    int slot_count = 0;
    for (int i = 0; i < count; i++) {
        slot *s = free_slot_for(order[i], slots, slot_count);
        if (!s) s = &slots[slot_count++];
        s->floats = dc_max(s->floats, order[i]->floats);
        s->last_use = order[i]->last_use;
        order[i]->offset = s - slots;
    }
    plan->arena_floats = plan->scratch_floats + plan->threads * plan->own_floats;
    for (slot *s = slots; s < slots + slot_count; s++) {
        s->offset = plan->arena_floats;
        plan->arena_floats += s->floats;
    }
    for (int i = 0; i < count; i++) {
        const slot *s = &slots[order[i]->offset];
        order[i]->offset = s->offset + (s->floats - order[i]->floats) / 2; /* both are odd numbers of lines */
    }
}

static size_t mapped_bytes(const dc_graph_plan *plan) {
    return (size_t)dc_round_up(plan->arena_floats * (ptrdiff_t)sizeof(float) + 1, HUGE_PAGE) + HUGE_PAGE;
}

dc_status dc_place_buffers(dc_graph_plan *plan) {
    for (int i = 0; i < plan->step_count; i++) find_lifetimes(plan, i);
    for (int i = 0; i < plan->graph.count; i++)
        if (plan->layers[i].visible) values_of(plan, plan->layers[i].visible);

    dc_buffer **order = dc_plan_allocate(plan, (size_t)plan->buffer_count, sizeof(dc_buffer *));
    slot *slots = dc_plan_allocate(plan, (size_t)plan->buffer_count, sizeof *slots);
    if (plan->out_of_memory) return DC_NO_MEMORY;
    int count = 0;
    for (dc_buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++)
        if (buffer->home == DC_IN_ARENA) order[count++] = buffer;
    assign_offsets(plan, order, slots, count);

    char *mapping = mmap(NULL, mapped_bytes(plan), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return DC_NO_MEMORY;
    plan->mapping = mapping;
    plan->arena = (float *)(mapping + -(uintptr_t)mapping % HUGE_PAGE);
    if (plan->arena_floats * sizeof(float) >= HUGE_PAGE / 2) madvise(mapping, mapped_bytes(plan), MADV_HUGEPAGE);
    return DC_OK;
}

void dc_free_arena(dc_graph_plan *plan) {
    if (plan->mapping) munmap(plan->mapping, mapped_bytes(plan));
}
