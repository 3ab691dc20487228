#include "layers/pixel_blocks.h"

#include "base/parallel.h"
#include "layers/split.h"

#include <string.h>

static int workers_for(const dc_map *shape) {
    return dc_split_workers((size_t)dc_map_pixels(shape), (size_t)dc_padded(shape->channels));
}

static ptrdiff_t first_pixel(const dc_map *shape, ptrdiff_t worker, ptrdiff_t workers) {
    return dc_map_pixels(shape) * worker / workers;
}

typedef struct pixel_job {
    const dc_map *shape;
    int workers;
    dc_pixel_block_fn *run;
    const void *job;
} pixel_job;

static void run_part(const void *data, ptrdiff_t worker) {
    const pixel_job *job = data;
    ptrdiff_t area = dc_map_area(job->shape);
    ptrdiff_t channels = job->shape->channels;
    ptrdiff_t most_pixels = dc_max(DC_PIXEL_BLOCK_FLOATS / dc_padded(channels), 1);
    ptrdiff_t end = first_pixel(job->shape, worker + 1, job->workers);
    dc_pixel_block block = {.worker = worker, .first = first_pixel(job->shape, worker, job->workers)};
    for (; block.first < end; block.first += block.count) {
        block.image = block.first / area;
        block.count = dc_min(most_pixels, dc_min(end, (block.image + 1) * area) - block.first);
        for (block.first_channel = 0; block.first_channel < channels; block.first_channel += block.channels) {
            block.channels = dc_min(DC_PIXEL_BLOCK_FLOATS, channels - block.first_channel);
            job->run(job->job, block);
        }
    }
}

void dc_split_pixels(const dc_map *shape, dc_pixel_block_fn *run, const void *job) {
    pixel_job parts = {.shape = shape, .workers = workers_for(shape), .run = run, .job = job};
    dc_each_worker(parts.workers, run_part, &parts);
}

/* A worker's first image is never before the last of the worker before, so image + worker numbers each pair. Rows are
 * whole cache lines, so that no two workers write to one. */
static ptrdiff_t sums_pitch(const dc_map *shape) { return dc_round_up(shape->channels, 16); }

ptrdiff_t dc_image_sums_floats(const dc_map *shape) { return (shape->batch + workers_for(shape)) * sums_pitch(shape); }

void dc_image_sums_clear(float *sums, const dc_map *shape) {
    memset(sums, 0, (size_t)dc_image_sums_floats(shape) * sizeof *sums);
}

float *dc_image_sums_of(float *sums, const dc_map *shape, dc_pixel_block block) {
    return sums + (block.image + block.worker) * sums_pitch(shape) + block.first_channel;
}

void dc_image_sums_write(float *sums, const dc_map *shape, float factor, const dc_map *to, dc_write mode) {
    const dc_pixel_kernels *loops = dc_pixel_loops();
    ptrdiff_t area = dc_map_area(shape);
    int workers = workers_for(shape);
    dc_pixel_block block = {.count = 1, .channels = shape->channels};
    for (; block.worker < workers; block.worker++) {
        ptrdiff_t end = first_pixel(shape, block.worker + 1, workers);
        for (ptrdiff_t pixel = first_pixel(shape, block.worker, workers); pixel < end;
             pixel = (block.image + 1) * area) {
            block.image = pixel / area;
            dc_pixels part = {.data = dc_image_sums_of(sums, shape, block)};
            loops->scale(block, dc_repeated_pixel(to, block), part, factor, pixel % area == 0 ? mode : DC_ACCUMULATE);
        }
    }
}
