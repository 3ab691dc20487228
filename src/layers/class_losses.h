/* The losses of [softmax] and [cost], on `count` values. Each returns Darknet's cost. `delta` gets the downhill
 * gradient, and may be null. */
#ifndef DC_LAYERS_CLASS_LOSSES_H
#define DC_LAYERS_CLASS_LOSSES_H

#include "layers/loss_types.h"

#include <stddef.h>

/* The delta, which may be `probabilities`, is at the softmax's input. As in Darknet, the cost counts each class whose
 * truth is not 0 in full, however small that truth is. */
float dc_cross_entropy(const float *probabilities, const float *truth, float *delta, size_t count);

/* The cost is the sum of `errors`, and the delta follows half of it. DC_COST_MASKED skips a truth of -1234. */
float dc_cost_loss(dc_cost_type type, const float *x, const float *truth, float *errors, float *delta, size_t count);

#endif
