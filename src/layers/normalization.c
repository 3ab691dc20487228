#include "layers/normalization.h"

#include "layers/kernels.h"
#include "layers/split.h"

#include <math.h>

typedef struct response_job {
    dc_response shape;
    const float *x, *norms, *dy;
    float *dx;
} response_job;

/* Each output's gradient goes to its own input directly, and to the inputs in its norm. A row is an image. */
static void response_strip(const void *data, dc_strip strip) {
    const response_job *job = data;
    const dc_response *s = &job->shape;
    size_t before = (s->size - 1) / 2, after = s->size / 2, start = strip.row * s->channels * s->pixels + strip.first;
    const float *x = job->x + start, *norms = job->norms + start, *dy = job->dy + start;
    float *dx = job->dx + start;
    for (size_t k = 0; k < s->channels; k++) {
        size_t first = k < before ? 0 : k - before, end = dc_smaller(k + after + 1, s->channels);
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
    dc_split_strips(shape->images, shape->pixels, response_strip, &(response_job){*shape, x, norms, dy, dx});
}

void dc_softmax_backward(const float *y, const float *dy, float factor, float *dx, size_t count) {
    float mean = dc_spans()->dot(y, dy, count);
    for (size_t i = 0; i < count; i++) dx[i] += factor * y[i] * (dy[i] - mean);
}
