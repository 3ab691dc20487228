/* [reorg3d] and [reorg]. Both pair the values of a deep tensor [stride^2 * n, h, w] with those of a wide one
 * [n, h * stride, w * stride]: the deep tensor's channels are ordered by the offset within a block, and then by n.
 *
 * They read the wide tensor and write the deep one, or the opposite with reverse=1. For the deep tensor's shape,
 * [reorg3d] takes its output's and [reorg] its input's, whichever way they go. So only [reorg3d] forwards and [reorg]
 * in reverse move blocks of pixels; the other two shuffle their values, and trained weights depend on that. */
#include "engine/ops/kinds.h"
#include "layers/split.h"

static const dc_map *deep_shape(const dc_op *op) { return op->layer->type == DC_LAYER_REORG3D ? &op->y : dc_x(op); }

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    ptrdiff_t stride = op->layer->options.reorg.stride;
    if (stride < 1 || deep_shape(op)->channels % (stride * stride) != 0)
        return dc_refuse_op(needs, "Darknet cannot split this many channels at this stride");
    if (dc_floats_in(dc_x(op)) != dc_floats_in(&op->y))
        return dc_refuse_op(needs, "its stride does not divide its input");
    return DC_OK;
}

typedef struct reorg_job {
    const dc_op *op;
    const float *from;
    float *to;
    bool from_deep;
    dc_write mode;
} reorg_job;

/* An item is a plane of the deep tensor. */
static void move_planes(const void *data, size_t first, size_t end) {
    const reorg_job *job = data;
    const dc_map *deep = deep_shape(job->op);
    ptrdiff_t stride = job->op->layer->options.reorg.stride;
    ptrdiff_t wide_channels = deep->channels / (stride * stride);
    ptrdiff_t from_step = job->from_deep ? 1 : stride;
    ptrdiff_t to_step = job->from_deep ? stride : 1;
    for (ptrdiff_t plane = (ptrdiff_t)first; plane < (ptrdiff_t)end; plane++) {
        ptrdiff_t offset = plane % deep->channels / wide_channels;
        ptrdiff_t wide_plane = plane / deep->channels * wide_channels + plane % wide_channels;
        for (ptrdiff_t y = 0; y < deep->height; y++) {
            ptrdiff_t deep_at = (plane * deep->height + y) * deep->width;
            ptrdiff_t wide_row = (wide_plane * deep->height + y) * stride + offset / stride;
            ptrdiff_t wide_at = wide_row * deep->width * stride + offset % stride;
            const float *from = job->from + (job->from_deep ? deep_at : wide_at);
            float *to = job->to + (job->from_deep ? wide_at : deep_at);
            for (ptrdiff_t x = 0; x < deep->width; x++)
                to[x * to_step] = from[x * from_step] + (job->mode == DC_ACCUMULATE ? to[x * to_step] : 0);
        }
    }
}

static dc_status move(reorg_job job) {
    const dc_map *deep = deep_shape(job.op);
    if (job.to) dc_split(dc_planes_in(deep), 4 * (size_t)dc_map_area(deep), move_planes, &job);
    return DC_OK;
}

static dc_status forward(const dc_op *op) {
    bool reverse = op->layer->options.reorg.reverse;
    return move(
        (reorg_job){.op = op, .from = dc_x(op)->data, .to = op->y.data, .from_deep = reverse, .mode = DC_OVERWRITE});
}

static dc_status backward(const dc_op *op) {
    const dc_op_input *input = &op->inputs[0];
    bool reverse = op->layer->options.reorg.reverse;
    return move(
        (reorg_job){.op = op, .from = op->dy.data, .to = input->dx.data, .from_deep = !reverse, .mode = input->mode});
}

const dc_op_kind dc_reorg_op = {.name = "reorg", .plan = plan, .forward = forward, .backward = backward};
