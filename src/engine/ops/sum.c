/* [shortcut], and [activation], which is a shortcut with no sources. */
#include "engine/ops/kinds.h"
#include "layers/join.h"
#include "layers/pixel_blocks.h"
#include "layers/split.h"

static bool is_weighted(const dc_op *op) { return op->layer->parameters.weights.values != NULL; }

/* ---- Planar. A source with more pixels, as in a ResNet, is first sampled into the scratch. ---- */

static bool is_sampled(const dc_op *op, int input) {
    return input > 0 && !op->layer->options.shortcut.flattens && !dc_same_area(&op->inputs[input].x, &op->y);
}

static ptrdiff_t sampled_floats(const dc_op *op, int input) {
    return is_sampled(op, input) ? op->inputs[input].x.channels * dc_map_pixels(&op->y) : 0;
}

typedef struct sample_job {
    const dc_map *source, *like;
    float *samples;
    bool backward; /* adds the samples to the source */
} sample_job;

static void sample_planes(const void *data, size_t first, size_t end) {
    const sample_job *job = data;
    ptrdiff_t step = job->source->width / job->like->width;
    for (ptrdiff_t plane = (ptrdiff_t)first; plane < (ptrdiff_t)end; plane++) {
        for (ptrdiff_t y = 0; y < job->like->height; y++) {
            float *row = job->source->data + (plane * job->source->height + y * step) * job->source->width;
            float *samples = job->samples + (plane * job->like->height + y) * job->like->width;
            for (ptrdiff_t x = 0; x < job->like->width; x++) {
                if (job->backward)
                    row[x * step] += samples[x];
                else
                    samples[x] = row[x * step];
            }
        }
    }
}

static void sample(sample_job job) {
    dc_split(dc_planes_in(job.source), 4 * (size_t)dc_map_area(job.like), sample_planes, &job);
}

/* Fills `terms`. A sampled source has its values in the scratch, followed by room for their gradient. */
static dc_sum sum_of(const dc_op *op, dc_term *terms, bool backward) {
    float *scratch = op->scratch;
    for (int i = 0; i < op->input_count; i++) {
        const dc_op_input *input = &op->inputs[i];
        terms[i] = (dc_term){
            .x = input->x.data, .length = dc_floats_per_image(&input->x), .dx = input->dx.data, .mode = input->mode};
        if (!is_sampled(op, i)) continue;
        if (!backward || is_weighted(op) || op->layer->activation != DC_LINEAR)
            sample((sample_job){.source = &input->x, .like = &op->y, .samples = scratch});
        terms[i] = (dc_term){.x = scratch,
                             .length = (size_t)(sampled_floats(op, i) / op->y.batch),
                             .dx = input->dx.data ? scratch + sampled_floats(op, i) : NULL,
                             .mode = DC_OVERWRITE};
        scratch += 2 * sampled_floats(op, i);
    }
    const dc_parameter *weights = &op->layer->parameters.weights;
    return (dc_sum){.images = (size_t)op->y.batch,
                    .count = (size_t)op->input_count,
                    .terms = terms,
                    .activation = op->layer->activation,
                    .weights = weights->values,
                    .groups = weights->count / (size_t)op->input_count,
                    .weighting = op->layer->options.shortcut.weighting};
}

static dc_status planar_backward(const dc_op *op) {
    dc_term terms[op->input_count];
    dc_sum sum = sum_of(op, terms, true);
    dc_status status = dc_sum_backward(&sum, op->dy.data, dc_gradient_of(op, &op->layer->parameters.weights));
    for (int i = 0; status == DC_OK && i < op->input_count; i++) {
        const dc_op_input *input = &op->inputs[i];
        if (!is_sampled(op, i) || !input->dx.data) continue;
        if (input->mode == DC_OVERWRITE) dc_zero(input->dx.data, dc_floats_in(&input->x));
        sample((sample_job){.source = &input->dx, .like = &op->y, .samples = terms[i].dx, .backward = true});
    }
    return status;
}

/* ---- Channels-last. ---- */

static bool takes_channels_last(const dc_op *op) {
    if (is_weighted(op) || dc_x(op)->channels != op->y.channels) return false;
    for (int i = 0; i < op->input_count; i++) {
        const dc_map *x = &op->inputs[i].x;
        bool whole_vectors =
            x->channels == op->y.channels || dc_min(x->channels, op->y.channels) % DC_CHANNEL_STEP == 0;
        if (!dc_same_area(x, &op->y) || !whole_vectors) return false;
    }
    return true;
}

/* The part of a block that an input has channels for. */
static dc_pixel_block part_in(const dc_map *x, dc_pixel_block block) {
    block.channels = dc_min(block.channels, x->channels - block.first_channel);
    return block;
}

/* Returns where the sum is: in z, unless it has only one term. */
static dc_pixels add_inputs(const dc_op *op, dc_pixel_block block, dc_pixels z) {
    const dc_pixel_kernels *loops = dc_pixel_loops();
    dc_pixels first = dc_pixels_of(dc_x(op), block);
    if (op->input_count == 1) return first;
    int done = op->inputs[1].x.channels >= op->y.channels ? 2 : 1;
    if (done == 2)
        loops->add(block, z, first, dc_pixels_of(&op->inputs[1].x, block));
    else
        loops->scale(block, z, first, 1, DC_OVERWRITE);
    for (int i = done; i < op->input_count; i++) {
        const dc_map *x = &op->inputs[i].x;
        if (x->channels > block.first_channel)
            loops->scale(part_in(x, block), z, dc_pixels_of(x, block), 1, DC_ACCUMULATE);
    }
    return z;
}

static void forward_block(const void *data, dc_pixel_block block) {
    const dc_op *op = data;
    dc_pixels y = dc_pixels_of(&op->y, block);
    dc_pixels z = add_inputs(op, block, y);
    if (op->layer->activation != DC_LINEAR || z.data != y.data)
        dc_pixel_loops()->activate(block, op->layer->activation, y, z);
}

static void backward_block(const void *data, dc_pixel_block block) {
    const dc_op *op = data;
    const dc_pixel_kernels *loops = dc_pixel_loops();
    dc_pixels dy = dc_pixels_of(&op->dy, block);
    if (op->layer->activation != DC_LINEAR) {
        dc_pixel_buffer z;
        loops->deactivate(block, op->layer->activation, dy, add_inputs(op, block, dc_pixels_in(&z, block)));
    }
    for (const dc_op_input *input = op->inputs; input < op->inputs + op->input_count; input++)
        if (input->dx.data && input->x.channels > block.first_channel)
            loops->scale(part_in(&input->x, block), dc_pixels_of(&input->dx, block), dy, 1, input->mode);
}

static void channels_last_backward(const dc_op *op) {
    for (const dc_op_input *input = op->inputs; input < op->inputs + op->input_count; input++) {
        ptrdiff_t unused_channels = input->x.channels - op->y.channels;
        if (input->dx.data && input->mode == DC_OVERWRITE && unused_channels > 0)
            dc_zero_rows(input->dx.data + op->y.channels, (size_t)dc_map_pixels(&op->y), (size_t)unused_channels,
                         (size_t)input->dx.pitch);
    }
    dc_split_pixels(&op->y, backward_block, op);
}

/* ---- Both. ---- */

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    for (int i = 0; i < op->input_count; i++) {
        const dc_map *x = &op->inputs[i].x;
        if (is_sampled(op, i) && (x->width < op->y.width || x->width / op->y.width != x->height / op->y.height))
            return dc_refuse_op(needs, "the size of a layer that it adds is not a multiple of its own");
        needs->forward_scratch += 2 * sampled_floats(op, i);
    }
    needs->backward_scratch = op->has_backward ? needs->forward_scratch : 0;
    needs->rereads_inputs = is_weighted(op) || op->layer->activation != DC_LINEAR;
    return DC_OK;
}

static dc_status forward(const dc_op *op) {
    if (dc_is_planar(&op->y)) {
        dc_term terms[op->input_count];
        dc_sum sum = sum_of(op, terms, false);
        dc_sum_forward(&sum, op->y.data);
    } else {
        dc_split_pixels(&op->y, forward_block, op);
    }
    return DC_OK;
}

static dc_status backward(const dc_op *op) {
    if (dc_is_planar(&op->y)) return planar_backward(op);
    channels_last_backward(op);
    return DC_OK;
}

const dc_op_kind dc_sum_op = {
    .name = "sum", .takes_channels_last = takes_channels_last, .plan = plan, .forward = forward, .backward = backward};
