/* Nearest-neighbour upsampling and its adjoint, the sum pool. */
#include "layers/kernels.h"
#include "layers/pool.h"
#include "layers/split.h"

#include <string.h>

typedef struct resample_job {
    dc_resampling shape;
    size_t height, width; /* of the small planes */
    const float *from;
    float *to;
    dc_write mode;
} resample_job;

static void spread_2x2_rows(const void *data, size_t first, size_t end) {
    const resample_job *job = data;
    size_t at = first * job->width;
    dc_images()->spread_2x2(job->from + at, job->to + 4 * at, job->shape.factor, end - first, job->width, job->mode);
}

static void gather_2x2_rows(const void *data, size_t first, size_t end) {
    const resample_job *job = data;
    size_t at = first * job->width;
    dc_images()->gather_2x2(job->from + 4 * at, job->to + at, job->shape.factor, end - first, job->width, job->mode);
}

static void spread_planes(const void *data, size_t first, size_t end) {
    const resample_job *job = data;
    size_t stride = job->shape.stride, pixels = job->shape.height * job->shape.width;
    for (size_t plane = first; plane < end; plane++) {
        float *large = job->to + plane * pixels;
        if (job->mode == DC_OVERWRITE) memset(large, 0, pixels * sizeof *large);
        for (size_t i = 0; i < job->height * stride; i++, large += job->shape.width) {
            const float *small = job->from + (plane * job->height + i / stride) * job->width;
            for (size_t j = 0; j < job->width; j++)
                for (size_t k = 0; k < stride; k++) large[j * stride + k] += small[j] * job->shape.factor;
        }
    }
}

static void gather_planes(const void *data, size_t first, size_t end) {
    const resample_job *job = data;
    size_t stride = job->shape.stride, pixels = job->height * job->width;
    for (size_t plane = first; plane < end; plane++) {
        const float *large = job->from + plane * job->shape.height * job->shape.width;
        if (job->mode == DC_OVERWRITE) memset(job->to + plane * pixels, 0, pixels * sizeof *large);
        for (size_t i = 0; i < job->height * stride; i++, large += job->shape.width) {
            float *small = job->to + plane * pixels + i / stride * job->width;
            for (size_t j = 0; j < job->width; j++) {
                float sum = 0;
                for (size_t k = 0; k < stride; k++) sum += large[j * stride + k];
                small[j] += sum * job->shape.factor;
            }
        }
    }
}

static void resample(const dc_resampling *shape, const float *from, float *to, dc_write mode, dc_range_fn *rows_2x2,
                     dc_range_fn *planes) {
    resample_job job = {.shape = *shape,
                        .height = shape->height / shape->stride,
                        .width = shape->width / shape->stride,
                        .from = from,
                        .to = to,
                        .mode = mode};
    if (shape->stride == 2 && shape->height % 2 == 0 && shape->width % 2 == 0)
        dc_split(shape->planes * job.height, 4 * job.width, rows_2x2, &job);
    else
        dc_split(shape->planes, 8 * shape->height * shape->width, planes, &job);
}

void dc_spread(const dc_resampling *shape, const float *small, float *large, dc_write mode) {
    resample(shape, small, large, mode, spread_2x2_rows, spread_planes);
}

void dc_gather(const dc_resampling *shape, const float *large, float *small, dc_write mode) {
    resample(shape, large, small, mode, gather_2x2_rows, gather_planes);
}
