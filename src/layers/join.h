/* Layers that join tensors value by value and apply an activation: sums and products.
 * Their backward passes work from the inputs, because a later dropout rewrites the output in place. They use up dy. */
#ifndef DC_LAYERS_JOIN_H
#define DC_LAYERS_JOIN_H

#include <darkconv/block.h>

/* One input. Two of them may be the same tensor, if the second accumulates. */
typedef struct dc_term {
    const float *x;
    size_t length; /* values in each image */
    float *dx;     /* null skips this gradient */
    dc_write mode;
} dc_term;

typedef enum dc_weighting {
    DC_WEIGHTS_PLAIN,   /* u = w */
    DC_WEIGHTS_RELU,    /* u = relu(w), over their sum + 1e-4 */
    DC_WEIGHTS_SOFTMAX, /* u = exp(w - largest), over their sum + 1e-4 */
} dc_weighting;

/* y = activation(sum of u * x). The first term has y's shape; each other is cut or padded with zeros to fit. */
typedef struct dc_sum {
    size_t images, count;
    const dc_term *terms;
    dc_activation activation;
    const float *weights; /* [count, groups], or null for ones */
    size_t groups;        /* equal parts of an image that have weights of their own */
    dc_weighting weighting;
} dc_sum;

void dc_sum_forward(const dc_sum *sum, float *y);
/* Adds to dweights, which may be null. */
dc_status dc_sum_backward(const dc_sum *sum, float *dy, float *dweights);

typedef enum dc_gating { DC_GATE_VALUES, DC_GATE_CHANNELS, DC_GATE_PIXELS } dc_gating;

/* y = activation(x * gate), where the gate holds one number per value, channel or pixel of each image. */
typedef struct dc_gated_product {
    size_t images, channels, pixels;
    dc_term input, gate; /* their lengths are unused */
    dc_gating gating;
    dc_activation activation;
} dc_gated_product;

void dc_product_forward(const dc_gated_product *product, float *y);
void dc_product_backward(const dc_gated_product *product, float *dy);

#endif
