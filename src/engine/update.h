/* Which layers learn at an iteration, and the update of their parameters, by the rules of Darknet's GPU path.
 * Iterations count from 1. */
#ifndef DC_ENGINE_UPDATE_H
#define DC_ENGINE_UPDATE_H

#include "engine/description.h"

/* Sets each layer's `frozen` from its own `learning` keys and those of the layers after it. */
void dc_freeze_layers(dc_description *layers, int count, int burn_in, uint64_t iteration);

typedef struct dc_update_rule {
    dc_sgd sgd;
    uint64_t iteration;          /* this and the rest are for Adam, which updates each parameter that has moments */
    float beta1, beta2, epsilon; /* B1, B2 and eps */
} dc_update_rule;

/* Updates any run of layers, from one to a whole network. It reads only `parameters`, `learning`, `frozen`,
 * `shares_weights` and `batch_norm.present`. A layer that shares weights leaves them to their owner. A frozen layer
 * forgets its gradients, so that it does not take them all in one step when it thaws. */
void dc_update_layers(const dc_description *layers, int count, const dc_update_rule *rule);

#endif
