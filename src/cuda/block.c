/* The order of a layer's kernels, and where their tensors live. */
#include "cuda/block.h"

#include "cuda/replay.h"
#include "cuda/route.h"

#include <string.h>

typedef enum job_kind { INFER, FORWARD, BACKWARD } job_kind;

typedef struct job {
    job_kind kind;
    const dc_cuda_layer *layer;
    dc_cuda_route *route;
    const float *x, *dy;
    float *y, *dx;
    dc_write dx_mode;
    dc_block_gradients gradients;
} job;

/* Hands out consecutive pieces of a buffer; with no buffer, only adds up their sizes. */
typedef struct arena {
    char *base;
    size_t used;
} arena;

static void *take(arena *a, size_t bytes) {
    void *piece = a->base ? a->base + a->used : NULL;
    a->used += (bytes + 255) / 256 * 256;
    return piece;
}

static dc_cuda_tensor placed(dc_cuda_tensor t, const void *data) { return t.data = (void *)data, t; }

static dc_cuda_tensor taken(dc_cuda_tensor t, arena *a) { return placed(t, take(a, t.batch * dc_cuda_image_bytes(t))); }

/* The slice that starts at `image`. A tensor with room for only one slice holds each in turn. */
static dc_cuda_tensor sliced(dc_cuda_tensor t, const dc_cuda_route *r, int image) {
    if (image && t.batch > r->slice) t.data = (char *)t.data + image * dc_cuda_image_bytes(t);
    t.batch = r->slice;
    return t;
}

static size_t input_offset(const dc_cuda_route *r, int image) { return (size_t)image * r->x.channels * r->x.pixels; }

typedef struct tensors {
    dc_cuda_epilogue epilogue;
    dc_cuda_tensor x, w, z, dx, dw;
    bool packs_x, packs_w, borrows;
} tensors;

static tensors lay_out(const job *j, arena *saved, arena *scratch) {
    const dc_cuda_route *r = j->route;
    const dc_block *block = &j->layer->block;
    bool training = j->kind != INFER, packed = r->x.format.packed;
    tensors t = {.epilogue = {.block = *block}};
    if (t.epilogue.block.epsilon == 0) t.epilogue.block.epsilon = 1e-5F;
    if (training && block->scales) t.epilogue.norms = take(saved, r->z.channels * sizeof(dc_cuda_norm));

    if (training && (block->scales || block->activation != DC_LINEAR))
        t.z = taken(r->z, saved);
    else if (j->kind != BACKWARD && !packed && !r->z.format.bf16)
        t.z = placed(r->z, j->y);
    else
        t.z = taken(r->z, scratch);

    t.borrows = training && packed && j->layer->idle && dc_cuda_image_bytes(r->x) <= input_offset(r, 1) * sizeof(float);
    bool kept = t.borrows || (training && j->layer->keeps_input);
    t.packs_x = packed && !(kept && j->kind == BACKWARD);
    if (!packed || t.borrows)
        t.x = placed(r->x, packed ? j->layer->idle : j->x);
    else
        t.x = kept ? taken(r->x, saved) : taken(sliced(r->x, r, 0), scratch);
    /* Unpadded 1x1 weights are the same in both layouts. */
    t.packs_w = packed &&
                (r->w.format.bf16 || r->w.pixels > 1 || r->w.pitch != r->w.channels || r->w.batch != r->shape.filters);
    t.w = t.packs_w ? taken(r->w, scratch) : placed(r->w, block->weights);

    if (j->kind == BACKWARD && !r->direct) {
        t.dw = taken(r->w, scratch);
        if (j->dx) t.dx = taken(sliced(r->x, r, 0), scratch);
    }
    return t;
}

static tensors tensors_of(const dc_cuda *cuda, const job *j) {
    return lay_out(j, &(arena){j->layer->saved, 0}, &(arena){cuda->tensors.data, 0});
}

static void pack_weights(dc_cuda *cuda, const job *j, const tensors *t) {
    dc_cuda_pack_weights(dc_cuda_queue_of(cuda, DC_SIDE_LANE), t->epilogue.block.weights, j->route->shape.filters,
                         t->w);
}

static void pack_input(dc_cuda *cuda, dc_cuda_lane lane, const job *j, const tensors *t, int image) {
    if (t->packs_x)
        dc_cuda_pack(dc_cuda_queue_of(cuda, lane), j->x + input_offset(j->route, image), sliced(t->x, j->route, image));
}

static void convolve(dc_cuda *cuda, dc_cuda_lane lane, dc_cuda_route *r, dc_pass pass, int image, dc_cuda_tensor x,
                     dc_cuda_tensor w, dc_cuda_tensor z) {
    dc_cuda_convolve(cuda, lane, &r->engines[pass], sliced(x, r, image).data, w.data, sliced(z, r, image).data);
}

static void forward_through_cudnn(dc_cuda *cuda, const job *j, const tensors *t) {
    if (t->packs_w) dc_cuda_wait(cuda, DC_SIDE_LANE), pack_weights(cuda, j, t);
    for (int image = 0; image < t->z.batch; image += j->route->slice) {
        pack_input(cuda, DC_MAIN_LANE, j, t, image);
        if (t->packs_w && image == 0) dc_cuda_wait(cuda, DC_MAIN_LANE);
        convolve(cuda, DC_MAIN_LANE, j->route, DC_FORWARD, image, t->x, t->w, t->z);
    }
    if (t->epilogue.norms) dc_cuda_measure(dc_cuda_queue_of(cuda, DC_MAIN_LANE), t->epilogue, t->z);
}

static void enqueue_forward(dc_cuda *cuda, const void *arguments) {
    const job *j = arguments;
    tensors t = tensors_of(cuda, j);
    dc_cuda_queue queue = dc_cuda_queue_of(cuda, DC_MAIN_LANE);
    if (j->route->direct)
        j->route->direct->forward(queue, &j->route->shape, t.epilogue, j->x, t.z);
    else
        forward_through_cudnn(cuda, j, &t);
    dc_cuda_activate(queue, t.epilogue, t.z, j->y);
}

/* On the side lane, with the first slice of x packed already. */
static void add_weight_gradient(dc_cuda *cuda, const job *j, const tensors *t) {
    dc_cuda_route *r = j->route;
    dc_cuda_queue queue = dc_cuda_queue_of(cuda, DC_SIDE_LANE);
    if (r->direct) r->direct->add_weight_gradient(queue, &r->shape, j->x, t->z, j->gradients.weights);
    for (int image = 0; !r->direct && image < t->z.batch; image += r->slice) {
        if (image) pack_input(cuda, DC_SIDE_LANE, j, t, image);
        convolve(cuda, DC_SIDE_LANE, r, DC_BACKWARD_WEIGHTS, image, t->x, t->dw, t->z);
        dc_cuda_add_weights(queue, t->dw, r->shape.filters, j->gradients.weights);
    }
}

static void write_input_gradient(dc_cuda *cuda, const job *j, const tensors *t) {
    dc_cuda_route *r = j->route;
    dc_cuda_queue queue = dc_cuda_queue_of(cuda, DC_MAIN_LANE);
    if (r->direct) r->direct->backward_input(queue, &r->shape, t->z, t->epilogue.block.weights, j->dx, j->dx_mode);
    for (int image = 0; !r->direct && image < t->z.batch; image += r->slice) {
        convolve(cuda, DC_MAIN_LANE, r, DC_BACKWARD_INPUT, image, t->dx, t->w, t->z);
        if (t->borrows && image == 0) dc_cuda_wait(cuda, DC_MAIN_LANE); /* dw may be reading x from dx. */
        dc_cuda_unpack(queue, t->dx, j->dx + input_offset(r, image), j->dx_mode);
    }
}

/*   main:  dy to dz     |  dx
 *   side:  pack w and x |  dw */
static void enqueue_backward(dc_cuda *cuda, const void *arguments) {
    const job *j = arguments;
    tensors t = tensors_of(cuda, j);
    dc_cuda_wait(cuda, DC_SIDE_LANE);
    dc_cuda_differentiate(dc_cuda_queue_of(cuda, DC_MAIN_LANE), t.epilogue, j->dy, t.z, j->gradients);
    if (t.packs_w && j->dx) pack_weights(cuda, j, &t);
    if (j->gradients.weights) pack_input(cuda, DC_SIDE_LANE, j, &t, 0);

    dc_cuda_wait(cuda, DC_MAIN_LANE), dc_cuda_wait(cuda, DC_SIDE_LANE);
    if (j->gradients.weights) add_weight_gradient(cuda, j, &t);
    if (j->dx) write_input_gradient(cuda, j, &t);
    dc_cuda_wait(cuda, DC_MAIN_LANE);
}

static uintptr_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static dc_cuda_key key_of(const job *j) {
    const dc_block *b = &j->layer->block;
    const void *pointers[] = {j->x,
                              j->y,
                              j->dy,
                              j->dx,
                              j->route,
                              b->weights,
                              b->biases,
                              b->scales,
                              b->rolling_mean,
                              b->rolling_variance,
                              j->layer->saved,
                              j->layer->idle,
                              j->gradients.weights,
                              j->gradients.biases,
                              j->gradients.scales};
    dc_cuda_key key = {
        {j->kind, j->dx_mode, j->layer->keeps_input, b->activation, bits_of(b->rolling_rate), bits_of(b->epsilon)}};
    enum { NUMBERS = 6 };
    _Static_assert(NUMBERS * sizeof(uintptr_t) + sizeof pointers == sizeof key, "the key is full");
    memcpy(key.words + NUMBERS, pointers, sizeof pointers);
    return key;
}

static dc_status run(dc_cuda *cuda, job j) {
    dc_cuda_begin(cuda);
    if ((j.route = dc_cuda_route_for(cuda, &j.layer->shape, j.layer->precision))) {
        arena saved = {0}, scratch = {0};
        lay_out(&j, &saved, &scratch);
        dc_cuda_key key = key_of(&j);
        if (dc_cuda_reserve(cuda, &cuda->tensors, scratch.used) &&
            dc_cuda_reserve(cuda, &cuda->sums, j.layer->shape.filters * sizeof(dc_cuda_sums)))
            dc_cuda_replay(cuda, &key, j.kind == BACKWARD ? enqueue_backward : enqueue_forward, &j);
    }
    return dc_cuda_end(cuda);
}

size_t dc_cuda_saved_bytes(dc_cuda *cuda, const dc_cuda_layer *layer) {
    dc_cuda_begin(cuda);
    arena saved = {0}, scratch = {0};
    job j = {.kind = FORWARD, .layer = layer, .route = dc_cuda_route_for(cuda, &layer->shape, layer->precision)};
    if (j.route) lay_out(&j, &saved, &scratch);
    dc_cuda_end(cuda); /* A pass would fail in the same way, and say so. */
    return saved.used;
}

dc_status dc_cuda_infer(dc_cuda *cuda, const dc_cuda_layer *layer, const float *x, float *y) {
    return run(cuda, (job){.kind = INFER, .layer = layer, .x = x, .y = y});
}

dc_status dc_cuda_forward(dc_cuda *cuda, const dc_cuda_layer *layer, const float *x, float *y) {
    return run(cuda, (job){.kind = FORWARD, .layer = layer, .x = x, .y = y});
}

dc_status dc_cuda_backward(dc_cuda *cuda, const dc_cuda_layer *layer, const float *x, const float *dy,
                           const dc_block_gradients *gradients, float *dx, dc_write dx_mode) {
    return run(cuda, (job){BACKWARD, layer, .x = x, .dy = dy, .dx = dx, .dx_mode = dx_mode, .gradients = *gradients});
}
