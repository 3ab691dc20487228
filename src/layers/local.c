#include "layers/local.h"

#include "layers/kernels.h"
#include "layers/split.h"

#include <string.h>

/* The channels go in slices, whose part of a window fits in a strip. */
typedef struct local_job {
    dc_local shape;
    size_t filters, pixels, taps, slice_channels, slices;
    const float *x, *w, *biases, *dy;
    float *y, *dx, *dw;
} local_job;

static local_job job_for(const dc_local *shape, const float *x, const float *w) {
    local_job job = {.shape = *shape,
                     .filters = (size_t)shape->filters,
                     .pixels = (size_t)shape->out_height * (size_t)shape->out_width,
                     .taps = (size_t)shape->size * (size_t)shape->size,
                     .x = x,
                     .w = w};
    job.slice_channels = dc_parts(DC_STRIP, job.taps);
    job.slices = dc_parts((size_t)shape->channels, job.slice_channels);
    return job;
}

/* One output pixel's window in one slice. */
typedef struct patch {
    size_t count, weights; /* its values; where the first filter's weights for them start */
    ptrdiff_t *inputs;     /* each value's place in an image, or -1 in the padding */
} patch;

static patch patch_at(const local_job *job, size_t pixel, size_t slice, ptrdiff_t *inputs) {
    const dc_local *s = &job->shape;
    size_t first = slice * job->slice_channels, end = dc_smaller(first + job->slice_channels, (size_t)s->channels);
    int top = (int)pixel / s->out_width * s->stride - s->padding;
    int left = (int)pixel % s->out_width * s->stride - s->padding;
    patch p = {.weights = (pixel * job->filters * (size_t)s->channels + first) * job->taps, .inputs = inputs};
    for (ptrdiff_t c = (ptrdiff_t)first; c < (ptrdiff_t)end; c++)
        for (int y = top; y < top + s->size; y++)
            for (int x = left; x < left + s->size; x++)
                inputs[p.count++] =
                    y >= 0 && y < s->height && x >= 0 && x < s->width ? (c * s->height + y) * s->width + x : -1;
    return p;
}

static size_t image_at(const local_job *job, size_t image) {
    return image * (size_t)job->shape.channels * (size_t)job->shape.height * (size_t)job->shape.width;
}

static size_t weights_at(const local_job *job, patch p, size_t filter) {
    return p.weights + filter * (size_t)job->shape.channels * job->taps;
}

static void gather(const local_job *job, patch p, size_t image, float *values) {
    const float *x = job->x + image_at(job, image);
    for (size_t i = 0; i < p.count; i++) values[i] = p.inputs[i] < 0 ? 0 : x[p.inputs[i]];
}

static void forward_patch(const local_job *job, size_t pixel, size_t slice) {
    const dc_span_kernels *spans = dc_spans();
    ptrdiff_t inputs[job->slice_channels * job->taps];
    float values[job->slice_channels * job->taps];
    patch p = patch_at(job, pixel, slice, inputs);
    float *y = job->y + pixel;
    for (size_t image = 0; image < (size_t)job->shape.images; image++) {
        gather(job, p, image, values);
        for (size_t f = 0; f < job->filters; f++, y += job->pixels)
            *y = (slice ? *y : job->biases[f * job->pixels + pixel]) +
                 spans->dot(job->w + weights_at(job, p, f), values, p.count);
    }
}

static void forward_pixels(const void *data, size_t first, size_t end) {
    const local_job *job = data;
    for (size_t pixel = first; pixel < end; pixel++)
        for (size_t slice = 0; slice < job->slices; slice++) forward_patch(job, pixel, slice);
}

void dc_local_forward(const dc_local *shape, const float *x, const float *w, const float *biases, float *y) {
    local_job job = job_for(shape, x, w);
    job.biases = biases;
    job.y = y;
    dc_split(job.pixels, (size_t)shape->images * job.filters * (size_t)shape->channels * job.taps, forward_pixels,
             &job);
}

static void backward_patch(const local_job *job, size_t pixel, size_t slice) {
    const dc_span_kernels *spans = dc_spans();
    ptrdiff_t inputs[job->slice_channels * job->taps];
    float values[job->slice_channels * job->taps], gradients[job->slice_channels * job->taps];
    patch p = patch_at(job, pixel, slice, inputs);
    const float *dy = job->dy + pixel;
    for (size_t image = 0; image < (size_t)job->shape.images; image++) {
        gather(job, p, image, values);
        memset(gradients, 0, sizeof gradients);
        for (size_t f = 0; f < job->filters; f++, dy += job->pixels) {
            if (job->dw) spans->scale(job->dw + weights_at(job, p, f), values, *dy, p.count, DC_ACCUMULATE);
            spans->scale(gradients, job->w + weights_at(job, p, f), *dy, p.count, DC_ACCUMULATE);
        }
        for (size_t i = 0; job->dx && i < p.count; i++)
            if (inputs[i] >= 0) job->dx[image_at(job, image) + (size_t)inputs[i]] += gradients[i];
    }
}

/* Windows overlap, so here a thread owns channels. */
static void backward_slices(const void *data, size_t first, size_t end) {
    const local_job *job = data;
    for (size_t pixel = 0; pixel < job->pixels; pixel++)
        for (size_t slice = first; slice < end; slice++) backward_patch(job, pixel, slice);
}

void dc_local_backward(const dc_local *shape, const float *x, const float *w, const float *dy, float *dx, float *dw,
                       float *dbiases) {
    local_job job = job_for(shape, x, w);
    job.dy = dy;
    job.dx = dx;
    job.dw = dw;
    size_t images = (size_t)shape->images, outputs = job.filters * job.pixels;
    for (size_t image = 0; dbiases && image < images; image++)
        dc_spans()->scale(dbiases, dy + image * outputs, 1, outputs, DC_ACCUMULATE);
    dc_split(job.slices, images * outputs * DC_STRIP, backward_slices, &job);
}
