/* [upsample]. A negative stride makes it a sum pool, which is the same two passes the other way round. */
#include "engine/ops/kinds.h"
#include "layers/pixel_blocks.h"
#include "layers/pool.h"
#include "layers/split.h"

#include <stdlib.h>

static bool shrinks(const dc_op *op) { return op->layer->options.upsample.stride < 0; }
static bool takes_channels_last(const dc_op *op) { return !shrinks(op); }

static dc_resampling resampling_of(const dc_op *op) {
    const dc_map *large = shrinks(op) ? dc_x(op) : &op->y;
    return (dc_resampling){.planes = dc_planes_in(large),
                           .height = (size_t)large->height,
                           .width = (size_t)large->width,
                           .stride = (size_t)abs(op->layer->options.upsample.stride),
                           .factor = op->layer->options.upsample.scale};
}

/* Channels-last. Items are rows of the small map, and each meets stride^2 sets of the large one's pixels. */
typedef struct row_job {
    const dc_map *small, *large;
    ptrdiff_t stride;
    float factor;
    bool gathers; /* from the large map into the small one */
    dc_write mode;
} row_job;

static void resample_rows(const void *data, size_t first, size_t end) {
    const row_job *job = data;
    const dc_pixel_kernels *loops = dc_pixel_loops();
    dc_pixel_block row = {.count = job->small->width, .channels = job->small->channels};
    for (ptrdiff_t y = (ptrdiff_t)first; y < (ptrdiff_t)end; y++) {
        dc_pixels small = {.data = dc_map_pixel(job->small, 0, y, 0), .pitch = job->small->pitch};
        for (ptrdiff_t k = 0; k < job->stride * job->stride; k++) {
            dc_pixels large = {.data = dc_map_pixel(job->large, 0, y * job->stride + k / job->stride, k % job->stride),
                               .pitch = job->stride * job->large->pitch};
            if (job->gathers)
                loops->scale(row, small, large, job->factor, k == 0 ? job->mode : DC_ACCUMULATE);
            else
                loops->scale(row, large, small, job->factor, job->mode);
        }
    }
}

static void resample_pixels(const dc_op *op, row_job job) {
    job.stride = op->layer->options.upsample.stride;
    job.factor = op->layer->options.upsample.scale;
    size_t rows = (size_t)(job.small->batch * job.small->height);
    dc_split(rows, dc_floats_in(job.large) / rows, resample_rows, &job);
}

static dc_status forward(const dc_op *op) {
    dc_resampling shape = resampling_of(op);
    if (!dc_is_planar(&op->y))
        resample_pixels(op, (row_job){.small = dc_x(op), .large = &op->y, .mode = DC_OVERWRITE});
    else if (shrinks(op))
        dc_gather(&shape, dc_x(op)->data, op->y.data, DC_OVERWRITE);
    else
        dc_spread(&shape, dc_x(op)->data, op->y.data, DC_OVERWRITE);
    return DC_OK;
}

static dc_status backward(const dc_op *op) {
    const dc_op_input *input = &op->inputs[0];
    dc_resampling shape = resampling_of(op);
    if (!input->dx.data) return DC_OK;
    if (!dc_is_planar(&op->y))
        resample_pixels(op, (row_job){.small = &input->dx, .large = &op->dy, .gathers = true, .mode = input->mode});
    else if (shrinks(op))
        dc_spread(&shape, op->dy.data, input->dx.data, input->mode);
    else
        dc_gather(&shape, op->dy.data, input->dx.data, input->mode);
    return DC_OK;
}

const dc_op_kind dc_upsample_op = {
    .name = "upsample", .takes_channels_last = takes_channels_last, .forward = forward, .backward = backward};
