#include "layers/class_losses.h"

#include <math.h>

static const float MASKED_TRUTH = -1234;

float dc_cross_entropy(const float *probabilities, const float *truth, float *delta, size_t count) {
    double cost = 0;
    for (size_t i = 0; i < count; i++) {
        if (truth[i] != 0) cost -= logf(probabilities[i]);
        if (delta) delta[i] = truth[i] - probabilities[i];
    }
    return (float)cost;
}

float dc_cost_loss(dc_cost_type type, const float *x, const float *truth, float *errors, float *delta, size_t count) {
    double cost = 0;
    for (size_t i = 0; i < count; i++) {
        float miss = type == DC_COST_MASKED && truth[i] == MASKED_TRUTH ? 0 : truth[i] - x[i];
        bool linear = type == DC_COST_SMOOTH && fabsf(miss) >= 1;
        errors[i] = linear ? 2 * fabsf(miss) - 1 : miss * miss;
        cost += errors[i];
        if (delta) delta[i] = linear ? copysignf(1, miss) : miss;
    }
    return (float)cost;
}
