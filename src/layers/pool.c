#include "layers/pool.h"

#include "layers/kernels.h"
#include "layers/split.h"

#include <float.h>
#include <stdbool.h>
#include <string.h>

/* Output rows in one band: few enough for their partial maxima to stay in the first-level cache. */
enum { BAND = 32 };

/* `from` and `to` are x and y in a forward pass, dy and dx in a backward one. */
typedef struct pool_job {
    dc_pool pool;
    const float *from;
    float *to, *winners;
    dc_write mode;
    size_t out_height, out_width, in_pixels, out_pixels;
} pool_job;

static pool_job job_for(const dc_pool *pool, const float *from, float *to, const float *winners, dc_write mode) {
    size_t height = (size_t)dc_pool_out_height(pool), width = (size_t)dc_pool_out_width(pool);
    size_t pixels = (size_t)pool->height * (size_t)pool->width;
    return (pool_job){.pool = *pool,
                      .from = from,
                      .to = to,
                      .winners = (float *)winners,
                      .mode = mode,
                      .out_height = height,
                      .out_width = width,
                      .in_pixels = pixels,
                      .out_pixels = height * width};
}

static float *offset(float *optional, size_t by) { return optional ? optional + by : NULL; }

static bool tiles_2x2(const dc_pool *pool) {
    return pool->size == 2 && pool->stride_x == 2 && pool->stride_y == 2 && pool->padding / 2 == 0 &&
           2 * dc_pool_out_height(pool) == pool->height && 2 * dc_pool_out_width(pool) == pool->width;
}

static void max_2x2_rows(const void *data, size_t first, size_t end) {
    const pool_job *job = data;
    size_t at = first * job->out_width;
    dc_images()->max_2x2(job->from + 4 * at, job->to + at, offset(job->winners, at), end - first, job->out_width);
}

static void max_bands(const void *data, size_t first, size_t end) {
    const pool_job *job = data;
    size_t bands = dc_parts(job->out_height, BAND);
    for (size_t i = first; i < end; i++) {
        size_t plane = i / bands, row = i % bands * BAND, at = plane * job->out_pixels;
        dc_images()->max_window(&job->pool, job->from + plane * job->in_pixels, job->to + at, offset(job->winners, at),
                                (int)row, (int)dc_smaller(row + BAND, job->out_height));
    }
}

void dc_maxpool_forward(const dc_pool *pool, const float *x, float *y, float *winners) {
    pool_job job = job_for(pool, x, y, winners, DC_OVERWRITE);
    size_t bands = dc_parts(job.out_height, BAND);
    if (tiles_2x2(pool))
        dc_split(pool->planes * job.out_height, 4 * job.out_width, max_2x2_rows, &job);
    else if (bands)
        dc_split(pool->planes * bands, job.in_pixels / bands * (size_t)pool->size, max_bands, &job);
}

static void max_2x2_backward_rows(const void *data, size_t first, size_t end) {
    const pool_job *job = data;
    size_t at = first * job->out_width;
    dc_images()->max_2x2_backward(job->from + at, job->winners + at, job->to + 4 * at, end - first, job->out_width,
                                  job->mode);
}

/* One plane of dx, ready to be added to. */
static float *plane_to_add_to(const pool_job *job, size_t plane) {
    float *dx = job->to + plane * job->in_pixels;
    if (job->mode == DC_OVERWRITE) memset(dx, 0, job->in_pixels * sizeof *dx);
    return dx;
}

static void max_backward_planes(const void *data, size_t first, size_t end) {
    const pool_job *job = data;
    const dc_pool *pool = &job->pool;
    for (size_t plane = first, at = first * job->out_pixels; plane < end; plane++) {
        float *dx = plane_to_add_to(job, plane);
        for (size_t i = 0; i < job->out_height; i++) {
            ptrdiff_t corner = (ptrdiff_t)dc_window_rows(pool, (int)i).corner * pool->width - pool->padding / 2;
            for (size_t j = 0; j < job->out_width; j++, at++, corner += pool->stride_x) {
                ptrdiff_t winner = (ptrdiff_t)job->winners[at];
                if (winner >= 0 && (size_t)(corner + winner) < job->in_pixels) dx[corner + winner] += job->from[at];
            }
        }
    }
}

void dc_maxpool_backward(const dc_pool *pool, const float *dy, const float *winners, float *dx, dc_write mode) {
    pool_job job = job_for(pool, dy, dx, winners, mode);
    if (tiles_2x2(pool))
        dc_split(pool->planes * job.out_height, 4 * job.out_width, max_2x2_backward_rows, &job);
    else
        dc_split(pool->planes, job.in_pixels + 16 * job.out_pixels, max_backward_planes, &job);
}

/* Both directions visit each window alike. */
static inline void mean_plane(const pool_job *job, const float *from, float *to, bool backward) {
    size_t width = (size_t)job->pool.width;
    for (size_t i = 0, at = 0; i < job->out_height; i++) {
        dc_pool_window rows = dc_window_rows(&job->pool, (int)i);
        for (size_t j = 0; j < job->out_width; j++, at++) {
            dc_pool_window columns = dc_window_columns(&job->pool, (int)j);
            int count = (rows.end - rows.first) * (columns.end - columns.first);
            float share = count > 0 ? 1.F / (float)count : 0, sum = 0;
            for (int r = rows.first; r < rows.end; r++)
                for (int c = columns.first; c < columns.end; c++) {
                    if (backward)
                        to[r * width + c] += from[at] * share;
                    else
                        sum += from[r * width + c];
                }
            if (!backward) to[at] = sum * share;
        }
    }
}

static void mean_planes(const void *data, size_t first, size_t end) {
    const pool_job *job = data;
    for (size_t p = first; p < end; p++)
        mean_plane(job, job->from + p * job->in_pixels, job->to + p * job->out_pixels, false);
}

static void mean_backward_planes(const void *data, size_t first, size_t end) {
    const pool_job *job = data;
    for (size_t p = first; p < end; p++)
        mean_plane(job, job->from + p * job->out_pixels, plane_to_add_to(job, p), true);
}

void dc_meanpool_forward(const dc_pool *pool, const float *x, float *y) {
    pool_job job = job_for(pool, x, y, NULL, DC_OVERWRITE);
    dc_split(pool->planes, 16 * job.in_pixels, mean_planes, &job);
}

void dc_meanpool_backward(const dc_pool *pool, const float *dy, float *dx, dc_write mode) {
    pool_job job = job_for(pool, dy, dx, NULL, mode);
    dc_split(pool->planes, 16 * job.in_pixels, mean_backward_planes, &job);
}

static void average_planes(const void *data, size_t first, size_t end) {
    const pool_job *job = data;
    const dc_span_kernels *spans = dc_spans();
    for (size_t p = first; p < end; p++)
        job->to[p] = spans->sum(job->from + p * job->in_pixels, job->in_pixels) / (float)job->in_pixels;
}

static void average_backward_planes(const void *data, size_t first, size_t end) {
    const pool_job *job = data;
    const dc_span_kernels *spans = dc_spans();
    for (size_t p = first; p < end; p++)
        spans->fill(job->to + p * job->in_pixels, job->from[p] / (float)job->in_pixels, job->in_pixels, job->mode);
}

void dc_avgpool_forward(size_t planes, size_t pixels, const float *x, float *y) {
    dc_split(planes, pixels, average_planes, &(pool_job){.from = x, .to = y, .in_pixels = pixels});
}

void dc_avgpool_backward(size_t planes, size_t pixels, const float *dy, float *dx, dc_write mode) {
    dc_split(planes, pixels, average_backward_planes,
             &(pool_job){.from = dy, .to = dx, .mode = mode, .in_pixels = pixels});
}

/* Here a winner is a channel's number. */
typedef struct depth_job {
    dc_depth_pool pool;
    const float *from;
    float *to, *winners;
    dc_write mode;
} depth_job;

static void depth_strip(const void *data, dc_strip strip) {
    const depth_job *job = data;
    const dc_depth_pool *pool = &job->pool;
    size_t image = strip.row / pool->out_channels, at = strip.row * pool->pixels + strip.first;
    float unwanted[DC_STRIP], *y = job->to + at, *winners = job->winners ? job->winners + at : unwanted;
    for (size_t i = 0; i < strip.count; i++) {
        y[i] = -FLT_MAX;
        winners[i] = DC_NO_WINNER;
    }
    for (size_t c = strip.row % pool->out_channels; c < pool->channels; c += pool->out_channels) {
        const float *x = job->from + (image * pool->channels + c) * pool->pixels + strip.first;
        for (size_t i = 0; i < strip.count; i++)
            if (x[i] > y[i]) {
                y[i] = x[i];
                winners[i] = (float)c;
            }
    }
}

static void depth_backward_strip(const void *data, dc_strip strip) {
    const depth_job *job = data;
    const dc_depth_pool *pool = &job->pool;
    size_t image = strip.row / pool->channels, c = strip.row % pool->channels;
    size_t at = (image * pool->out_channels + c % pool->out_channels) * pool->pixels + strip.first;
    float *dx = job->to + strip.row * pool->pixels + strip.first;
    for (size_t i = 0; i < strip.count; i++)
        dx[i] = (job->mode == DC_ACCUMULATE ? dx[i] : 0) + (job->winners[at + i] == (float)c ? job->from[at + i] : 0);
}

void dc_depthpool_forward(const dc_depth_pool *pool, const float *x, float *y, float *winners) {
    depth_job job = {.pool = *pool, .from = x, .to = y, .winners = winners};
    dc_split_strips(pool->images * pool->out_channels, pool->pixels, depth_strip, &job);
}

void dc_depthpool_backward(const dc_depth_pool *pool, const float *dy, const float *winners, float *dx, dc_write mode) {
    depth_job job = {.pool = *pool, .from = dy, .to = dx, .winners = (float *)winners, .mode = mode};
    dc_split_strips(pool->images * pool->channels, pool->pixels, depth_backward_strip, &job);
}
