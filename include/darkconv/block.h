/* Darknet's convolutional layer: y = activation(scale * normalise(conv(x, w)) + bias).
 * The caller owns every buffer, so a block is just a set of pointers that may change between calls. */
#ifndef DARKCONV_BLOCK_H
#define DARKCONV_BLOCK_H

#include <darkconv/conv.h>

DC_BEGIN_DECLS

/* Darknet's element-wise activations. Its "revleaky" computes the same as leaky. */
typedef enum dc_activation {
    DC_LINEAR,
    DC_LEAKY,
    DC_RELU,
    DC_RELU6,
    DC_MISH,
    DC_HARD_MISH,
    DC_SWISH,
    DC_LOGISTIC,
    DC_LOGGY,
    DC_TANH,
    DC_GELU,
    DC_ELU,
    DC_SELU,
    DC_RELIE,
    DC_RAMP,
    DC_PLSE,
    DC_STAIR,
    DC_HARDTAN,
    DC_LHTAN,
    DC_ACTIVATION_COUNT,
} dc_activation;

/* From a cfg's spelling; DC_UNSUPPORTED for any other name. */
DC_API dc_status dc_activation_from_name(const char *name, dc_activation *out);
DC_API const char *dc_activation_name(dc_activation activation);

/* y = f(z). The two may be the same buffer. */
DC_API void dc_activate(dc_activation activation, const float *z, float *y, size_t count);
/* delta *= f'(z) */
DC_API void dc_activate_backward(dc_activation activation, const float *z, float *delta, size_t count);

/* Every array but the weights has one value per filter. */
typedef struct dc_block {
    dc_activation activation;
    const float *weights, *biases;
    const float *scales;                    /* null: no batch norm, and the fields below are unused */
    float *rolling_mean, *rolling_variance; /* the variance is unbiased */
    float rolling_rate;                     /* how far one training pass moves them; Darknet's CPU path uses 0.1 */
    float epsilon;                          /* added to the variance; 0 means Darknet's 1e-5 */
} dc_block;

/* What a training pass keeps for its backward pass, which never reads y. */
typedef struct dc_block_saved {
    float *z;               /* shaped like y: conv(x, w). May be null with no batch norm and a linear activation */
    float *mean, *variance; /* per filter, over the batch, divided by N; unused with no batch norm */
} dc_block_saved;

/* Gradients are added to these. A null pointer skips that gradient. */
typedef struct dc_block_gradients {
    float *weights, *biases, *scales;
} dc_block_gradients;

/* Inference, with the rolling statistics. */
DC_API dc_status dc_block_infer(const dc_plan *plan, const dc_block *block, const float *x, float *y);

/* Training, with the batch's statistics; moves the rolling ones. */
DC_API dc_status dc_block_forward(const dc_plan *plan, const dc_block *block, const float *x,
                                  const dc_block_saved *saved, float *y);

/* The exact derivative of dc_block_forward. It is linear in dy, so Darknet's negated deltas give negated gradients.
 * dy is used up: it is left holding the gradient at conv(x, w). dx may be null. */
DC_API dc_status dc_block_backward(const dc_plan *plan, const dc_block *block, const float *x,
                                   const dc_block_saved *saved, float *dy, const dc_block_gradients *gradients,
                                   float *dx, dc_write dx_mode);

/* Darknet's update, in one pass: u -= decay * batch * w; w += rate / batch * u; u *= momentum. */
typedef struct dc_sgd {
    float rate, momentum, decay;
    int batch;
} dc_sgd;
DC_API void dc_sgd_update(const dc_sgd *sgd, float *values, float *updates, size_t count);

DC_END_DECLS

#endif
