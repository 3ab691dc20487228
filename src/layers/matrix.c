#include "layers/matrix.h"

#include "layers/kernels.h"
#include "layers/split.h"

#include <string.h>

/* Rows whose strips stay in the first-level cache together, and rows of a result that share them. */
enum { HELD = 8, SHARING = 16 };

typedef struct forward_job {
    dc_dense shape;
    const float *x, *w, *biases;
    float *y;
} forward_job;

static void forward_block(const forward_job *job, size_t first, size_t end) {
    const dc_span_kernels *spans = dc_spans();
    size_t inputs = job->shape.inputs, strip = job->shape.images == 1 ? inputs : DC_STRIP;
    for (size_t at = 0; at < inputs; at += strip) {
        for (size_t image = 0; image < job->shape.images; image++) {
            const float *x = job->x + image * inputs + at;
            float *y = job->y + image * job->shape.outputs;
            for (size_t o = first; o < end; o++)
                y[o] = (at ? y[o] : job->biases[o]) +
                       spans->dot(job->w + o * inputs + at, x, dc_smaller(strip, inputs - at));
        }
    }
}

static void forward_outputs(const void *data, size_t first, size_t end) {
    for (; first < end; first += HELD) forward_block(data, first, dc_smaller(first + HELD, end));
}

void dc_dense_forward(dc_dense shape, const float *x, const float *w, const float *biases, float *y) {
    dc_split(shape.outputs, shape.images * shape.inputs, forward_outputs,
             &(forward_job){.shape = shape, .x = x, .w = w, .biases = biases, .y = y});
}

/* Both gradients: row r of `to` gains the sum over k of dy[r * row_step + k * term_step] times row k of `from`. */
typedef struct mix_job {
    size_t rows, terms, length, row_step, term_step;
    const float *dy, *from;
    float *to;
    dc_write mode;
} mix_job;

static void mix_tile(const mix_job *job, size_t first, size_t end, size_t at) {
    const dc_span_kernels *spans = dc_spans();
    size_t count = dc_smaller(DC_STRIP, job->length - at);
    for (size_t r = first; job->mode == DC_OVERWRITE && r < end; r++)
        memset(job->to + r * job->length + at, 0, count * sizeof *job->to);
    for (size_t k = 0; k < job->terms; k += HELD) {
        dc_rows held = {
            .first = job->from + k * job->length + at, .count = dc_smaller(HELD, job->terms - k), .pitch = job->length};
        for (size_t r = first; r < end; r++)
            spans->mix(job->to + r * job->length + at, held, job->dy + r * job->row_step + k * job->term_step,
                       job->term_step, count);
    }
}

static void mix_tiles(const void *data, size_t first, size_t end) {
    const mix_job *job = data;
    for (size_t i = first, strips = dc_parts(job->length, DC_STRIP); i < end; i++)
        mix_tile(job, i / strips * SHARING, dc_smaller((i / strips + 1) * SHARING, job->rows), i % strips * DC_STRIP);
}

static void mix(mix_job job) {
    size_t tiles = dc_parts(job.rows, SHARING) * dc_parts(job.length, DC_STRIP);
    if (tiles) dc_split(tiles, job.rows * job.terms * job.length / tiles, mix_tiles, &job);
}

void dc_dense_backward_input(dc_dense shape, const float *dy, const float *w, float *dx, dc_write mode) {
    mix((mix_job){.rows = shape.images,
                  .terms = shape.outputs,
                  .length = shape.inputs,
                  .row_step = shape.outputs,
                  .term_step = 1,
                  .dy = dy,
                  .from = w,
                  .to = dx,
                  .mode = mode});
}

void dc_dense_backward_weights(dc_dense shape, const float *x, const float *dy, float *dw, float *dbiases) {
    if (dw)
        mix((mix_job){.rows = shape.outputs,
                      .terms = shape.images,
                      .length = shape.inputs,
                      .row_step = 1,
                      .term_step = shape.outputs,
                      .dy = dy,
                      .from = x,
                      .to = dw,
                      .mode = DC_ACCUMULATE});
    for (size_t image = 0; dbiases && image < shape.images; image++)
        dc_spans()->scale(dbiases, dy + image * shape.outputs, 1, shape.outputs, DC_ACCUMULATE);
}
