#include "plugin/optimiser.h"

#include "layers/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct adam_job {
    const dc_optimiser *optimiser;
    const dc_parameter *parameter;
} adam_job;

/* Darknet's Adam works on the batch's summed gradient, and decays every kind of parameter. */
static void adam(const void *data, size_t first, size_t end) {
    const adam_job *job = data;
    const dc_optimiser *o = job->optimiser;
    const dc_parameter *p = job->parameter;
    float step = (float)(o->step < 1 ? 1 : o->step);
    float beta1 = o->beta1, beta2 = o->beta2, epsilon = o->epsilon, decay = o->sgd.decay * (float)o->sgd.batch;
    float rate = o->sgd.rate / (1 - powf(beta1, step)), unbias = 1 / (1 - powf(beta2, step));
    float *values = p->values, *updates = p->updates, *m = p->m, *v = p->v;
#pragma omp simd
    for (size_t i = first; i < end; i++) {
        float descent = updates[i] - decay * values[i];
        m[i] = beta1 * m[i] + (1 - beta1) * descent;
        v[i] = beta2 * v[i] + (1 - beta2) * descent * descent;
        values[i] += rate * m[i] / (sqrtf(v[i] * unbias) + epsilon);
        updates[i] = 0;
    }
}

static void step_one(const dc_optimiser *o, const dc_parameter *p, bool decays) {
    if (!p->values || !p->updates) return;
    dc_sgd sgd = o->sgd;
    if (!decays) sgd.decay = 0;
    if (o->adam && p->m && p->v)
        dc_split(p->count, 4, adam, &(adam_job){o, p}); /* a value, its update and two moments */
    else
        dc_sgd_update(&sgd, p->values, p->updates, p->count);
}

void dc_optimiser_step(const dc_optimiser *optimiser, const dc_parameters *parameters) {
    step_one(optimiser, &parameters->weights, true);
    step_one(optimiser, &parameters->biases, false);
    step_one(optimiser, &parameters->scales, false);

    float *weights = parameters->weights.values, clip = optimiser->clip;
    if (!weights || clip == 0) return;
    for (size_t i = 0; i < parameters->weights.count; i++)
        weights[i] = weights[i] > clip ? clip : weights[i] < -clip ? -clip : weights[i];
}

static void forget(const dc_parameter *p) {
    if (p->values && p->updates) memset(p->updates, 0, p->count * sizeof *p->updates);
}

void dc_optimiser_skip(const dc_parameters *parameters) {
    forget(&parameters->weights);
    forget(&parameters->biases);
    forget(&parameters->scales);
}

void dc_free_small_moments(const dc_parameters *parameters) {
    free(parameters->biases.m);
    free(parameters->biases.v);
    free(parameters->scales.m);
    free(parameters->scales.v);
}
