#include "layers/elementwise.h"
#include "layers/join.h"
#include "layers/kernels.h"
#include "layers/split.h"

#include <math.h>
#include <stdlib.h>

static const float EPSILON = 1e-4F;

/* A row is one group of one image. */
typedef struct sum_job {
    const dc_sum *sum;
    size_t groups, row_length;
    float *y;        /* or dy */
    float *row_dots; /* [rows, count]: the gradient at each row's factors */
} sum_job;

static sum_job job_for(const dc_sum *sum, float *y) {
    size_t groups = sum->weights ? sum->groups : 1;
    return (sum_job){.sum = sum, .groups = groups, .row_length = sum->terms[0].length / groups, .y = y};
}

static size_t largest_weight(const dc_sum *sum, size_t group) {
    size_t largest = 0;
    for (size_t k = 1; k < sum->count; k++)
        if (sum->weights[k * sum->groups + group] > sum->weights[largest * sum->groups + group]) largest = k;
    return largest;
}

/* Fills u with the factor for each term, and returns what they were divided by. */
static float factors(const dc_sum *sum, size_t group, float *u) {
    for (size_t k = 0; k < sum->count; k++) u[k] = sum->weights ? sum->weights[k * sum->groups + group] : 1;
    if (!sum->weights || sum->weighting == DC_WEIGHTS_PLAIN) return 1;
    float largest = u[largest_weight(sum, group)], total = EPSILON;
    for (size_t k = 0; k < sum->count; k++) {
        u[k] = sum->weighting == DC_WEIGHTS_RELU ? fmaxf(u[k], 0) : expf(u[k] - largest);
        total += u[k];
    }
    for (size_t k = 0; k < sum->count; k++) u[k] /= total;
    return total;
}

/* The part of a term that meets a strip of y. */
typedef struct overlap {
    size_t at, count;
} overlap;

static overlap overlap_of(const sum_job *job, size_t term, dc_strip strip) {
    size_t length = job->sum->terms[term].length, within = strip.row % job->groups * job->row_length + strip.first;
    if (within >= length) return (overlap){0};
    return (overlap){strip.row / job->groups * length + within, dc_smaller(strip.count, length - within)};
}

static void add_terms(const sum_job *job, dc_strip strip, const float *u, float *z) {
    const dc_span_kernels *spans = dc_spans();
    const dc_term *terms = job->sum->terms;
    const float *first = terms[0].x + overlap_of(job, 0, strip).at;
    size_t done = job->sum->count > 1 && terms[1].length >= terms[0].length ? 2 : 1;
    if (done == 2)
        spans->blend(z, first, u[0], terms[1].x + overlap_of(job, 1, strip).at, u[1], strip.count);
    else
        spans->scale(z, first, u[0], strip.count, DC_OVERWRITE);
    for (size_t k = done; k < job->sum->count; k++) {
        overlap part = overlap_of(job, k, strip);
        spans->scale(z, terms[k].x + part.at, u[k], part.count, DC_ACCUMULATE);
    }
}

static void forward_strip(const void *data, dc_strip strip) {
    const sum_job *job = data;
    float u[job->sum->count], *y = job->y + strip.row * job->row_length + strip.first;
    factors(job->sum, strip.row % job->groups, u);
    add_terms(job, strip, u, y);
    if (job->sum->activation != DC_LINEAR) dc_activate(job->sum->activation, y, y, strip.count);
}

void dc_sum_forward(const dc_sum *sum, float *y) {
    sum_job job = job_for(sum, y);
    dc_split_strips(sum->images * job.groups, job.row_length, forward_strip, &job);
}

static void backward_strip(const void *data, dc_strip strip) {
    const sum_job *job = data;
    const dc_sum *sum = job->sum;
    const dc_span_kernels *spans = dc_spans();
    float u[sum->count], z[DC_STRIP], *dy = job->y + strip.row * job->row_length + strip.first;
    factors(sum, strip.row % job->groups, u);
    if (sum->activation != DC_LINEAR) {
        add_terms(job, strip, u, z);
        dc_activate_backward(sum->activation, z, dy, strip.count);
    }
    for (size_t k = 0; k < sum->count; k++) {
        const dc_term *term = &sum->terms[k];
        overlap part = overlap_of(job, k, strip);
        if (term->dx) spans->scale(term->dx + part.at, dy, u[k], part.count, term->mode);
        if (job->row_dots) job->row_dots[strip.row * sum->count + k] += spans->dot(dy, term->x + part.at, part.count);
    }
}

/* With u_k = v_k / total and du the gradient at u, the gradient at v_k is (du_k - sum of u * du) / total. */
static void add_weight_gradients(const sum_job *job, size_t group, float *dweights) {
    const dc_sum *sum = job->sum;
    float u[sum->count], du[sum->count], total = factors(sum, group, u), mean = 0;
    for (size_t k = 0; k < sum->count; k++) {
        du[k] = 0;
        for (size_t row = group; row < sum->images * job->groups; row += job->groups)
            du[k] += job->row_dots[row * sum->count + k];
        mean += u[k] * du[k];
    }
    for (size_t k = 0; k < sum->count; k++) {
        float *dw = &dweights[k * job->groups + group];
        switch (sum->weighting) {
        case DC_WEIGHTS_PLAIN: *dw += du[k]; break;
        case DC_WEIGHTS_RELU: *dw += u[k] > 0 ? (du[k] - mean) / total : 0; break;
        case DC_WEIGHTS_SOFTMAX: *dw += u[k] * (du[k] - mean); break;
        }
    }
    /* Because of the epsilon, subtracting the largest weight does not quite cancel. */
    if (sum->weighting == DC_WEIGHTS_SOFTMAX)
        dweights[largest_weight(sum, group) * job->groups + group] -= mean * EPSILON / total;
}

dc_status dc_sum_backward(const dc_sum *sum, float *dy, float *dweights) {
    sum_job job = job_for(sum, dy);
    size_t rows = sum->images * job.groups, length = sum->terms[0].length;
    for (const dc_term *term = sum->terms; term < sum->terms + sum->count; term++)
        if (term->dx && term->mode == DC_OVERWRITE && term->length > length)
            dc_zero_rows(term->dx + length, sum->images, term->length - length, term->length);
    if (!sum->weights || !dweights) {
        dc_split_strips(rows, job.row_length, backward_strip, &job);
        return DC_OK;
    }
    job.row_dots = calloc(rows * sum->count, sizeof *job.row_dots);
    if (!job.row_dots) return DC_NO_MEMORY;
    dc_split_rows(rows, job.row_length, backward_strip, &job);
    for (size_t group = 0; group < job.groups; group++) add_weight_gradients(&job, group, dweights);
    free(job.row_dots);
    return DC_OK;
}
