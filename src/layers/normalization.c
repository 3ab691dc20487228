#include "layers/normalization.h"

#include "layers/kernels.h"
#include "layers/split.h"

#include <math.h>

typedef struct forward_job {
    dc_response shape;
    float kappa;
    const float *x;
    float *norms, *y;
} forward_job;

/* The channels [first, end) in a channel's norm. */
static size_t window_first(const dc_response *s, size_t channel) {
    return channel - dc_smaller(channel, (s->size - 1) / 2);
}
static size_t window_end(const dc_response *s, size_t channel) {
    return dc_smaller(channel + s->size / 2 + 1, s->channels);
}

/* A row is one channel of one image. */
static void forward_strip(const void *data, dc_strip strip) {
    const forward_job *job = data;
    const dc_response *s = &job->shape;
    size_t channel = strip.row % s->channels;
    size_t at = strip.row * s->pixels + strip.first;
    const float *x = job->x + at - channel * s->pixels; /* at channel 0 */
    for (size_t i = 0; i < strip.count; i++) {
        float left_out = s->size / 2 < s->channels ? x[s->size / 2 * s->pixels + i] : 0;
        float squares = -left_out * left_out;
        for (size_t c = window_first(s, channel); c < window_end(s, channel); c++)
            squares += x[c * s->pixels + i] * x[c * s->pixels + i];
        float norm = job->kappa + s->alpha * squares;
        job->norms[at + i] = norm;
        job->y[at + i] = job->x[at + i] * powf(norm, -s->beta);
    }
}

void dc_response_forward(const dc_response *shape, float kappa, const float *x, float *norms, float *y) {
    forward_job job = {.shape = *shape, .kappa = kappa, .x = x, .norms = norms, .y = y};
    dc_split_strips(shape->images * shape->channels, shape->pixels, forward_strip, &job);
}

typedef struct response_job {
    dc_response shape;
    const float *x, *norms, *dy;
    float *dx;
} response_job;

/* Each output's gradient goes to its own input directly, and to the inputs in its norm. A row is an image. */
static void response_strip(const void *data, dc_strip strip) {
    const response_job *job = data;
    const dc_response *s = &job->shape;
    size_t after = s->size / 2;
    size_t start = strip.row * s->channels * s->pixels + strip.first;
    const float *x = job->x + start, *norms = job->norms + start, *dy = job->dy + start;
    float *dx = job->dx + start;
    for (size_t k = 0; k < s->channels; k++) {
        size_t first = window_first(s, k);
        size_t end = window_end(s, k);
        for (size_t i = 0, at = k * s->pixels; i < strip.count; i++, at++) {
            float direct = dy[at] * powf(norms[at], -s->beta);
            float through_norm = -2 * s->alpha * s->beta * direct * x[at] / norms[at];
            dx[at] += direct;
            for (size_t c = first; c < end; c++) dx[c * s->pixels + i] += through_norm * x[c * s->pixels + i];
            if (after < s->channels) dx[after * s->pixels + i] -= through_norm * x[after * s->pixels + i];
        }
    }
}

void dc_response_backward(const dc_response *shape, const float *x, const float *norms, const float *dy, float *dx) {
    dc_split_strips(shape->images, shape->pixels, response_strip,
                    &(response_job){.shape = *shape, .x = x, .norms = norms, .dy = dy, .dx = dx});
}

typedef struct softmax_job {
    const float *x;
    float *y;
    float factor;
    size_t length;
} softmax_job;

static void softmax_rows(const void *data, size_t first, size_t end) {
    const softmax_job *job = data;
    for (size_t at = first * job->length; at < end * job->length; at += job->length) {
        dc_spans()->scale(job->y + at, job->x + at, job->factor, job->length, DC_OVERWRITE);
        dc_heads()->softmax(job->y + at, job->length);
    }
}

void dc_softmax_forward(const float *x, float factor, float *y, size_t rows, size_t length) {
    dc_split(rows, 4 * length, softmax_rows, &(softmax_job){.x = x, .y = y, .factor = factor, .length = length});
}

void dc_softmax_backward(const float *y, const float *dy, float factor, float *dx, size_t count) {
    float mean = dc_spans()->dot(y, dy, count);
    for (size_t i = 0; i < count; i++) dx[i] += factor * y[i] * (dy[i] - mean);
}
