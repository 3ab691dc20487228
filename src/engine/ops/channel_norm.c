/* The normalize_channels* activations. For each pixel, y = weight(x) / (epsilon + the sum of its channels' weights). */
#include "engine/ops/kinds.h"
#include "layers/split.h"

#include <math.h>

static const float EPSILON = 1e-4F;

/* One pixel, whose channels lie `step` apart, up to `end`. */
typedef struct pixel {
    dc_channel_norm kind;
    size_t first, end, step, largest;
    const float *x;
    float shift, sum;
} pixel;

static float weight(const pixel *p, size_t at) {
    return p->kind == DC_CHANNEL_RELU ? fmaxf(p->x[at], 0) : expf(p->x[at] - p->shift);
}

static pixel measure(const dc_op *op, size_t number) {
    size_t area = (size_t)dc_map_area(&op->y);
    size_t per_image = dc_floats_per_image(&op->y);
    pixel p = {.kind = op->layer->channel_norm, .step = area, .x = dc_x(op)->data, .sum = EPSILON};
    p.first = p.largest = number / area * per_image + number % area;
    p.end = p.first + per_image;
    if (p.kind == DC_CHANNEL_SOFTMAX_MAXVAL) {
        for (size_t at = p.first; at < p.end; at += p.step)
            if (p.x[at] > p.x[p.largest]) p.largest = at;
        p.shift = p.x[p.largest];
    }
    for (size_t at = p.first; at < p.end; at += p.step) p.sum += weight(&p, at);
    return p;
}

static void forward_pixels(const void *data, size_t first, size_t end) {
    const dc_op *op = data;
    for (size_t number = first; number < end; number++) {
        pixel p = measure(op, number);
        for (size_t at = p.first; at < p.end; at += p.step) op->y.data[at] = weight(&p, at) / p.sum;
    }
}

/* Turns dy into the gradient at x. */
static void backward_pixels(const void *data, size_t first, size_t end) {
    const dc_op *op = data;
    float *dy = op->dy.data;
    for (size_t number = first; number < end; number++) {
        pixel p = measure(op, number);
        float y_dot_dy = 0;
        for (size_t at = p.first; at < p.end; at += p.step) y_dot_dy += weight(&p, at) / p.sum * dy[at];
        for (size_t at = p.first; at < p.end; at += p.step) {
            float slope = p.kind == DC_CHANNEL_RELU ? (float)(p.x[at] > 0) : weight(&p, at);
            dy[at] = slope / p.sum * (dy[at] - y_dot_dy);
        }
        /* The shift would cancel but for the epsilon. */
        if (p.kind == DC_CHANNEL_SOFTMAX_MAXVAL) dy[p.largest] -= y_dot_dy * EPSILON / p.sum;
    }
}

static void split_pixels(const dc_op *op, dc_range_fn *run) {
    dc_split((size_t)dc_map_pixels(&op->y), 4 * (size_t)op->y.channels, run, op);
}

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    (void)op;
    needs->rereads_inputs = true;
    return DC_OK;
}

static dc_status forward(const dc_op *op) {
    split_pixels(op, forward_pixels);
    return DC_OK;
}

static dc_status backward(const dc_op *op) {
    if (op->inputs[0].dx.data) split_pixels(op, backward_pixels);
    return dc_pass_dy_back(op, 1);
}

const dc_op_kind dc_channel_norm_op = {.name = "channel norm", .plan = plan, .forward = forward, .backward = backward};
