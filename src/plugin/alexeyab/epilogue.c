#include "plugin/alexeyab/epilogue.h"

#include <math.h>

enum { PARALLEL_VALUES = 1 << 13 };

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

void dc_normalize_channels(ACTIVATION kind, dc_maps maps, const float *a, float *y) {
    size_t step = (size_t)maps.height * maps.width, end = step * maps.channels;
#pragma omp parallel for if (maps.batch * end >= PARALLEL_VALUES)
    for (size_t i = 0; i < maps.batch * step; i++) {
        size_t first = i / step * end + i % step;
        pixel p = measure(kind, a + first, end, step);
        for (size_t k = first; k < first + end; k += step) y[k] = weight(kind, a[k], p.shift) / p.sum;
    }
}

void dc_normalize_channels_backward(ACTIVATION kind, dc_maps maps, const float *a, float *delta) {
    size_t step = (size_t)maps.height * maps.width, end = step * maps.channels;
#pragma omp parallel for if (maps.batch * end >= PARALLEL_VALUES)
    for (size_t i = 0; i < maps.batch * step; i++) {
        size_t first = i / step * end + i % step;
        pixel p = measure(kind, a + first, end, step);
        float along = 0; /* y . delta */
        for (size_t k = first; k < first + end; k += step) along += weight(kind, a[k], p.shift) / p.sum * delta[k];
        for (size_t k = first; k < first + end; k += step) {
            float slope = kind == NORM_CHAN ? (float)(a[k] > 0) : weight(kind, a[k], p.shift);
            delta[k] = slope / p.sum * (delta[k] - along);
        }
        /* The shift would cancel but for the epsilon. */
        if (kind == NORM_CHAN_SOFTMAX_MAXVAL) delta[first + p.largest] -= along * EPSILON / p.sum;
    }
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

void dc_excite(const layer *l, const network_state *state, dc_maps maps, float *values) {
    if (!state->truth || !state->net.layers) return;
    const layer *head = &state->net.layers[state->net.n - 1];
    float strength = excitation_strength(l, &state->net) / (float)maps.channels;
    if (!head->truth_size || strength == 0) return;

    size_t step = (size_t)maps.height * maps.width, end = step * maps.channels;
#pragma omp parallel for if (maps.batch * end >= PARALLEL_VALUES)
    for (size_t i = 0; i < maps.batch * step; i++) {
        size_t image = i / step, at = i % step;
        if (!in_a_box(head, state->truth + image * head->truths, maps, (int)(at / maps.width), (int)(at % maps.width)))
            continue;
        float *channels = values + image * end + at, sum = 0;
        for (size_t k = 0; k < end; k += step) sum += channels[k];
        for (size_t k = 0; k < end; k += step) channels[k] += strength * sum;
    }
}
