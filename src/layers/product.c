#include "layers/join.h"
#include "layers/kernels.h"
#include "layers/split.h"

/* A row is one channel of one image. */
typedef struct product_job {
    dc_gated_product product;
    const dc_span_kernels *spans;
    float *y; /* or dy */
} product_job;

static product_job job_for(const dc_gated_product *product, float *y) {
    product_job job = {.product = *product, .spans = dc_spans(), .y = y};
    if (product->gating == DC_GATE_VALUES) {
        job.product.pixels *= product->channels;
        job.product.channels = 1;
    }
    return job;
}

static size_t gate_offset(const dc_gated_product *product, dc_strip strip) {
    if (product->gating == DC_GATE_CHANNELS) return strip.row;
    return strip.row / product->channels * product->pixels + strip.first;
}

static void apply_gate(const product_job *job, dc_strip strip, const float *from, float *to, dc_write mode) {
    const float *gate = job->product.gate.x + gate_offset(&job->product, strip);
    if (job->product.gating == DC_GATE_CHANNELS)
        job->spans->scale(to, from, *gate, strip.count, mode);
    else
        job->spans->multiply(to, from, gate, strip.count, mode);
}

static void forward_strip(const void *data, dc_strip strip) {
    const product_job *job = data;
    size_t at = strip.row * job->product.pixels + strip.first;
    apply_gate(job, strip, job->product.input.x + at, job->y + at, DC_OVERWRITE);
    if (job->product.activation != DC_LINEAR)
        dc_activate(job->product.activation, job->y + at, job->y + at, strip.count);
}

void dc_product_forward(const dc_gated_product *product, float *y) {
    product_job job = job_for(product, y);
    dc_split_strips(product->images * job.product.channels, job.product.pixels, forward_strip, &job);
}

static void backward_strip(const void *data, dc_strip strip) {
    const product_job *job = data;
    const dc_gated_product *product = &job->product;
    size_t at = strip.row * product->pixels + strip.first;
    const float *x = product->input.x + at;
    float z[DC_STRIP], *dy = job->y + at;
    if (product->activation != DC_LINEAR) {
        apply_gate(job, strip, x, z, DC_OVERWRITE);
        dc_activate_backward(product->activation, z, dy, strip.count);
    }
    if (product->input.dx) apply_gate(job, strip, dy, product->input.dx + at, product->input.mode);
    if (!product->gate.dx) return;

    /* Several strips share a gate, and only the first of them may overwrite its gradient. */
    float *dgate = product->gate.dx + gate_offset(product, strip);
    if (product->gating == DC_GATE_CHANNELS)
        job->spans->fill(dgate, job->spans->dot(dy, x, strip.count), 1,
                         strip.first ? DC_ACCUMULATE : product->gate.mode);
    else
        job->spans->multiply(dgate, dy, x, strip.count,
                             strip.row % product->channels ? DC_ACCUMULATE : product->gate.mode);
}

/* Here the strip's row is an image. */
static void backward_through_channels(const void *data, dc_strip strip) {
    const product_job *job = data;
    for (size_t c = 0; c < job->product.channels; c++)
        backward_strip(job, (dc_strip){strip.row * job->product.channels + c, strip.first, strip.count});
}

void dc_product_backward(const dc_gated_product *product, float *dy) {
    product_job job = job_for(product, dy);
    if (product->gating == DC_GATE_CHANNELS)
        dc_split_rows(product->images * product->channels, product->pixels, backward_strip, &job);
    else
        dc_split_strips(product->images, job.product.pixels, backward_through_channels, &job);
}
