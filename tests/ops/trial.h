/* Runs one operation as a plan would, and checks it against a plain formula in double precision. */
#ifndef DC_TESTS_OPS_TRIAL_H
#define DC_TESTS_OPS_TRIAL_H

#include "block/reference.h"
#include "engine/ops/ops.h"
#include "layers/random.h"
#include "support/support.h"

#include <math.h>

void add_join_tests(TCase *tests);
void add_rearranging_tests(TCase *tests);
void add_weighted_tests(TCase *tests);
void add_loss_tests(TCase *tests);
void add_stock_tests(TCase *tests);

/* What a result depends on: the inputs, and then the parameters. */
enum { MOST_INPUTS = 3, WEIGHTS = MOST_INPUTS, BIASES, SCALES, OPERANDS };

typedef struct place {
    int image, c, y, x;
} place;

typedef struct trial trial;
struct trial {
    dc_description layer;
    const dc_op_kind *kind; /* null: the layer's own */
    dc_batch data;
    dc_shape inputs[MOST_INPUTS];
    int batch;
    bool inference;     /* the graph is not for training */
    bool channels_last; /* the kind has to take this layer in that layout too */
    bool same_inputs;   /* the first two inputs are one tensor */
    bool ties;          /* inputs are coarse and hold a NaN, so gradients are only compared between the layouts */
    double (*formula)(const trial *t, place p); /* one value of the output */
    const void *context;                        /* for the formula */
    double *operands[OPERANDS];                 /* for the formula; check_trial() fills them */
};

/* Seeds the stream and picks the number of threads. */
void start_run(int run);

/* Checks the output with and without a backward pass, and every gradient, in each layout. Parameters are drawn for
 * whichever counts the layer gives. */
void check_trial(trial *t);

/* Runs the planar forward pass alone, with no backward pass planned. */
dc_loss_report run_forward(trial *t, const float *x, float *y);

/* Why the kind refuses the layer, or null. */
const char *refusal_of(trial *t);

static inline size_t floats_of(dc_shape shape) { return (size_t)shape.c * (size_t)shape.h * (size_t)shape.w; }

static inline size_t index_of(dc_shape shape, place p) {
    return (((size_t)p.image * (size_t)shape.c + (size_t)p.c) * (size_t)shape.h + (size_t)p.y) * (size_t)shape.w +
           (size_t)p.x;
}

static inline place place_of(dc_shape shape, size_t index) {
    int i = (int)index;
    return (place){.image = i / shape.w / shape.h / shape.c,
                   .c = i / shape.w / shape.h % shape.c,
                   .y = i / shape.w % shape.h,
                   .x = i % shape.w};
}

static inline bool is_inside(dc_shape shape, place p) {
    return p.c >= 0 && p.c < shape.c && p.y >= 0 && p.y < shape.h && p.x >= 0 && p.x < shape.w;
}

/* 0 outside the input. */
static inline double input_at(const trial *t, int input, place p) {
    return is_inside(t->inputs[input], p) ? t->operands[input][index_of(t->inputs[input], p)] : 0;
}

static inline double activated(const trial *t, double z) { return dc_reference_activation(t->layer.activation, z); }

/* Mostly small; sometimes large enough for threads, or with more channels than a block of pixels holds. */
dc_shape random_shape(void);
dc_activation random_activation(void);

#endif
