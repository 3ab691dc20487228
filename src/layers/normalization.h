/* The layers that normalise across channels. Their backward passes add to dx. */
#ifndef DC_LAYERS_NORMALIZATION_H
#define DC_LAYERS_NORMALIZATION_H

#include <stddef.h>

/* Darknet's local response normalisation: y = x * norm^-beta, where channel k's norm is
 *   kappa + alpha * (sum of x^2 over the channels k - (size - 1) / 2 to k + size / 2, minus x^2 of channel size / 2).
 * The last term is Darknet's own: its running sum never takes that channel in, but does take it out. */
typedef struct dc_response {
    size_t images, channels, pixels, size;
    float alpha, beta;
} dc_response;
/* `norms` is shaped like y, and may be y where no backward pass follows. */
void dc_response_forward(const dc_response *shape, float kappa, const float *x, float *norms, float *y);
void dc_response_backward(const dc_response *shape, const float *x, const float *norms, const float *dy, float *dx);

/* y = softmax(x * factor) over each of `rows` runs of `length` values. y may be x. */
void dc_softmax_forward(const float *x, float factor, float *y, size_t rows, size_t length);

/* Of y = softmax(x * factor) over `count` values. */
void dc_softmax_backward(const float *y, const float *dy, float factor, float *dx, size_t count);

#endif
