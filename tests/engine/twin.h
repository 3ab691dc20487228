/* A whole network as plain loops in double precision, made from the parser's network and none of the engine's code. */
#ifndef DC_TEST_TWIN_H
#define DC_TEST_TWIN_H

#include "engine/description.h"

typedef enum twin_array { WEIGHTS, BIASES, SCALES, ROLLING_MEAN, ROLLING_VARIANCE, TWIN_ARRAYS } twin_array;
extern const char *const twin_array_names[TWIN_ARRAYS];

typedef struct twin_tensor {
    size_t count;  /* 0 if the layer has none such, or shares it */
    double *start; /* before the pass; each is a float */
    double *after; /* what the forward pass leaves, which differs only for the rolling statistics */
    double *updates;
} twin_tensor;

typedef struct twin_layer {
    const dc_layer *cfg;
    dc_freezing frozen;
    twin_tensor tensors[TWIN_ARRAYS];
    size_t count;       /* values in a batch of outputs */
    double *raw;        /* the output before batch norm and bias */
    double *normalised; /* after batch norm, before its scale */
    double *z;          /* before the activation */
    double *y, *delta;
    double *deviation; /* for each channel, what batch norm divided by */
    double *injected;  /* what the caller puts in the delta */
    double *mask;      /* a [dropout]'s factors, which the caller gives */
} twin_layer;

typedef struct twin {
    int batch, count;
    twin_layer *layers; /* layers[-1] is the input */
    bool training;
    double *truth;
    size_t truth_floats;
    double loss; /* the sum of the [cost] layers' */
    /* Rounding could send a float32 run down another branch (of a kink or a maximum), or be much magnified. */
    bool fragile;
    bool has_plateau; /* a window has given equal neighbours, which in float32 may not be equal */
} twin;

twin *twin_create(const dc_network *network, int batch);
void twin_destroy(twin *net);

/* Draws the input, the truth and every parameter. */
void twin_draw(twin *net, uint64_t *random);
/* With `avoid_kinks`, it moves biases slightly where that keeps the values off an activation's kinks. */
void twin_forward(twin *net, bool avoid_kinks);
/* Gradients have Darknet's sign, and start from zero. */
void twin_backward(twin *net);

#endif
