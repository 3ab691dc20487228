#include "plugin/alexeyab/epilogue.h"

#include "layers/split.h"

#include <math.h>

/* At most this many times is each of a pixel's channels visited. */
enum { PASSES = 4 };

/* One pixel's channels, `step` apart: y = weight(a) / sum. */
typedef struct pixel {
    float shift, sum;
    size_t largest;
} pixel;

static const float EPSILON = 1e-4F;

static float weight(ACTIVATION kind, float a, float shift) { return kind == NORM_CHAN ? fmaxf(a, 0) : expf(a - shift); }

static pixel measure(ACTIVATION kind, const float *a, size_t end, size_t step) {
    pixel p = {.sum = EPSILON};
    if (kind == NORM_CHAN_SOFTMAX_MAXVAL) {
        for (size_t k = step; k < end; k += step)
            if (a[k] > a[p.largest]) p.largest = k;
        p.shift = a[p.largest];
    }
    for (size_t k = 0; k < end; k += step) p.sum += weight(kind, a[k], p.shift);
    return p;
}

static size_t area_of(dc_maps maps) { return (size_t)maps.height * maps.width; }

/* Runs the pixels of the whole batch. */
static void split_pixels(dc_maps maps, dc_range_fn *run, const void *job) {
    dc_split(maps.batch * area_of(maps), PASSES * (size_t)maps.channels, run, job);
}

/* `out` is y, or the delta. */
typedef void pixel_pass(ACTIVATION kind, pixel p, const float *a, float *out, size_t end, size_t step);

static void forward_pixel(ACTIVATION kind, pixel p, const float *a, float *y, size_t end, size_t step) {
    for (size_t k = 0; k < end; k += step) y[k] = weight(kind, a[k], p.shift) / p.sum;
}

static void backward_pixel(ACTIVATION kind, pixel p, const float *a, float *delta, size_t end, size_t step) {
    float along = 0; /* y . delta */
    for (size_t k = 0; k < end; k += step) along += weight(kind, a[k], p.shift) / p.sum * delta[k];
    for (size_t k = 0; k < end; k += step) {
        float slope = kind == NORM_CHAN ? (float)(a[k] > 0) : weight(kind, a[k], p.shift);
        delta[k] = slope / p.sum * (delta[k] - along);
    }
    /* The shift would cancel but for the epsilon. */
    if (kind == NORM_CHAN_SOFTMAX_MAXVAL) delta[p.largest] -= along * EPSILON / p.sum;
}

typedef struct normalize_job {
    pixel_pass *pass;
    ACTIVATION kind;
    dc_maps maps;
    const float *a;
    float *out;
} normalize_job;

static void normalize(const void *data, size_t first_pixel, size_t end_pixel) {
    const normalize_job *job = data;
    size_t step = area_of(job->maps), end = step * job->maps.channels;
    for (size_t i = first_pixel; i < end_pixel; i++) {
        size_t first = i / step * end + i % step;
        const float *a = job->a + first;
        job->pass(job->kind, measure(job->kind, a, end, step), a, job->out + first, end, step);
    }
}

void dc_normalize_channels(ACTIVATION kind, dc_maps maps, const float *a, float *y) {
    split_pixels(maps, normalize, &(normalize_job){forward_pixel, kind, maps, a, y});
}

void dc_normalize_channels_backward(ACTIVATION kind, dc_maps maps, const float *a, float *delta) {
    split_pixels(maps, normalize, &(normalize_job){backward_pixel, kind, maps, a, delta});
}

static float excitation_strength(const layer *l, const network *net) {
    uint64_t iteration = *net->seen / ((uint64_t)net->batch * net->subdivisions);
    int span = l->assisted_excitation > 1 ? l->assisted_excitation : net->max_batches;
    return span < 1 || iteration > (uint64_t)span ? 0 : (float)(1 + cos(M_PI * (double)iteration / span));
}

/* A box is x, y, width and height as fractions of the image; the first with x = 0 ends the list. */
static bool in_a_box(const layer *head, const float *boxes, dc_maps maps, int row, int column) {
    for (const float *b = boxes; b < boxes + head->truths && b[0] != 0; b += head->truth_size) {
        float x = (float)column, y = (float)row, width = (float)maps.width, height = (float)maps.height;
        if (x >= floorf((b[0] - b[2] / 2) * width) && x <= ceilf((b[0] + b[2] / 2) * width) &&
            y >= floorf((b[1] - b[3] / 2) * height) && y < ceilf((b[1] + b[3] / 2) * height))
            return true;
    }
    return false;
}

typedef struct excite_job {
    const layer *head;
    const float *truth;
    dc_maps maps;
    float strength, *values;
} excite_job;

static void excite(const void *data, size_t first_pixel, size_t end_pixel) {
    const excite_job *job = data;
    dc_maps maps = job->maps;
    size_t step = area_of(maps), end = step * maps.channels;
    for (size_t i = first_pixel; i < end_pixel; i++) {
        size_t image = i / step, at = i % step;
        const float *boxes = job->truth + image * job->head->truths;
        if (!in_a_box(job->head, boxes, maps, (int)(at / maps.width), (int)(at % maps.width))) continue;
        float *channels = job->values + image * end + at, sum = 0;
        for (size_t k = 0; k < end; k += step) sum += channels[k];
        for (size_t k = 0; k < end; k += step) channels[k] += job->strength * sum;
    }
}

void dc_excite(const layer *l, const network_state *state, dc_maps maps, float *values) {
    if (!state->truth || !state->net.layers) return;
    const layer *head = &state->net.layers[state->net.n - 1];
    float strength = excitation_strength(l, &state->net) / (float)maps.channels;
    if (!head->truth_size || strength == 0) return;
    split_pixels(maps, excite, &(excite_job){head, state->truth, maps, strength, values});
}
