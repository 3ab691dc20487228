#include "engine/update.h"

#include "base/parallel.h"
#include "block/kernels.h"

#include <math.h>
#include <string.h>

void dc_freeze_layers(dc_description *layers, int count, int burn_in, uint64_t iteration) {
    int64_t now = iteration < 1 ? 1 : iteration > INT64_MAX ? INT64_MAX : (int64_t)iteration;
    bool stopped = false;         /* this layer or a later one stops the backward pass */
    bool before_stop = false;     /* a later layer stops it for good */
    bool statistics_only = false; /* this layer or a later one has train_only_bn */
    for (int i = count - 1; i >= 0; i--) {
        const dc_learning_keys *keys = &layers[i].learning;
        stopped |= keys->stopbackward == 1 || now <= keys->stopbackward;
        statistics_only |= keys->train_only_bn;
        bool forward_only = keys->onlyforward || before_stop;
        bool waiting = now <= keys->dont_update || now < (int64_t)keys->burnin_update * burn_in;
        layers[i].frozen = (dc_freezing){.parameters = stopped || forward_only || statistics_only || waiting,
                                         .gradient = stopped || forward_only,
                                         .statistics = forward_only};
        before_stop |= keys->stopbackward == 1;
    }
}

enum {
    ARRAYS_OF_LAYER = 3,
    CACHE_LINE_FLOATS = 16,
    CLIP_RUN = 4096,      /* values that are clipped while their update has left them in the cache */
    WORTH_THREADS = 16384 /* one core updates this many values in about the time that starting a team takes */
};

/* grad_centr=1: each filter's gradient loses its mean. */
static void centre_filter(const void *context, ptrdiff_t filter) {
    const dc_parameters *parameters = context;
    size_t length = parameters->weights.count / parameters->biases.count;
    float *updates = parameters->weights.updates + (size_t)filter * length;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < length; i++) sum += updates[i];
    float mean = (float)(sum / (double)length);
    for (size_t i = 0; i < length; i++) updates[i] -= mean;
}

static int threads_for(size_t values) { return values < WORTH_THREADS ? 1 : dc_default_threads(); }

/* How many of a parameter's values the update visits. */
static size_t values_of(const dc_description *layer, const dc_parameter *parameter) {
    return parameter->values && parameter->updates && !layer->shares_weights ? parameter->count : 0;
}

static void centre_gradient(const dc_description *layer) {
    const dc_parameters *parameters = &layer->parameters;
    size_t values = values_of(layer, &parameters->weights);
    if (!values || !layer->learning.grad_centr || !layer->batch_norm.present || layer->frozen.parameters) return;
    dc_parallel(threads_for(values), (ptrdiff_t)parameters->biases.count, centre_filter, parameters);
}

/* The layers' parameters, laid end to end and cut into equal shares, so that one team of threads updates them all. */
typedef struct update_job {
    const dc_description *layers;
    int count;
    const dc_update_rule *rule;
    const dc_block_kernels *kernels;
    float first_moment_bias, second_moment_bias; /* Adam's 1 - beta^iteration */
    size_t values, shares;
} update_job;

/* Darknet's Adam works on the batch's summed gradient, and decays every kind of parameter. */
static void adam(const update_job *job, float rate, const dc_parameter *parameter, size_t first, size_t end) {
    float beta1 = job->rule->beta1, beta2 = job->rule->beta2, epsilon = job->rule->epsilon;
    float decay = job->rule->sgd.decay * (float)job->rule->sgd.batch;
    float step = rate / job->first_moment_bias;
    float unbias = 1 / job->second_moment_bias;
    float *values = parameter->values, *updates = parameter->updates, *m = parameter->m, *v = parameter->v;
#pragma omp simd
    for (size_t i = first; i < end; i++) {
        float descent = updates[i] - decay * values[i];
        m[i] = beta1 * m[i] + (1 - beta1) * descent;
        v[i] = beta2 * v[i] + (1 - beta2) * descent * descent;
        values[i] += step * m[i] / (sqrtf(v[i] * unbias) + epsilon);
        updates[i] = 0;
    }
}

static void clip(float *values, size_t count, float bound) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float capped = values[i] > bound ? bound : values[i];
        values[i] = capped < -bound ? -bound : capped;
    }
}

static void update_values(const update_job *job, const dc_description *layer, const dc_parameter *parameter,
                          size_t first, size_t end) {
    if (layer->frozen.parameters) {
        memset(parameter->updates + first, 0, (end - first) * sizeof(float));
        return;
    }
    bool is_weights = parameter == &layer->parameters.weights;
    dc_sgd sgd = job->rule->sgd;
    sgd.rate *= layer->learning.rate_scale;
    if (!is_weights) sgd.decay = 0;
    bool clipped = is_weights && layer->learning.clip != 0;
    while (first < end) {
        size_t count = clipped && end - first > CLIP_RUN ? CLIP_RUN : end - first;
        if (parameter->m && parameter->v)
            adam(job, sgd.rate, parameter, first, first + count);
        else
            job->kernels->sgd(&sgd, parameter->values + first, parameter->updates + first, (ptrdiff_t)count);
        if (clipped) clip(parameter->values + first, count, layer->learning.clip);
        first += count;
    }
}

/* Where a boundary between shares falls in an array of `count` values that starts at `start`. */
static size_t boundary_in(size_t boundary, size_t start, size_t count) {
    if (boundary <= start) return 0;
    if (boundary - start >= count) return count;
    return (boundary - start) / CACHE_LINE_FLOATS * CACHE_LINE_FLOATS;
}

static void update_share(const void *context, ptrdiff_t share) {
    const update_job *job = context;
    size_t share_first = job->values * (size_t)share / job->shares;
    size_t share_end = job->values * ((size_t)share + 1) / job->shares;
    size_t start = 0;
    for (int i = 0; i < job->count && start < share_end; i++) {
        const dc_description *layer = &job->layers[i];
        const dc_parameter *arrays[ARRAYS_OF_LAYER] = {&layer->parameters.weights, &layer->parameters.biases,
                                                       &layer->parameters.scales};
        for (int k = 0; k < ARRAYS_OF_LAYER; k++) {
            size_t count = values_of(layer, arrays[k]);
            size_t first = boundary_in(share_first, start, count);
            size_t end = boundary_in(share_end, start, count);
            if (first < end) update_values(job, layer, arrays[k], first, end);
            start += count;
        }
    }
}

void dc_update_layers(const dc_description *layers, int count, const dc_update_rule *rule) {
    float step = rule->iteration < 1 ? 1 : (float)rule->iteration;
    update_job job = {.layers = layers,
                      .count = count,
                      .rule = rule,
                      .kernels = dc_block_kernels_for(DC_ISA_AUTO),
                      .first_moment_bias = 1 - powf(rule->beta1, step),
                      .second_moment_bias = 1 - powf(rule->beta2, step)};
    for (const dc_description *layer = layers; layer < layers + count; layer++) {
        centre_gradient(layer);
        job.values += values_of(layer, &layer->parameters.weights) + values_of(layer, &layer->parameters.biases) +
                      values_of(layer, &layer->parameters.scales);
    }
    int threads = threads_for(job.values);
    job.shares = threads == 1 ? 1 : 4 * (size_t)threads; /* spare shares let a free core help a busy one */
    dc_parallel(threads, (ptrdiff_t)job.shares, update_share, &job);
}
