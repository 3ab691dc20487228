/* One update of a layer's parameters, by the rules of Darknet's GPU path. */
#ifndef DC_PLUGIN_OPTIMISER_H
#define DC_PLUGIN_OPTIMISER_H

#include <darkconv/block.h>
#include <stdbool.h>

typedef struct dc_parameter {
    float *values, *updates; /* either may be null: the layer has no such parameter, or it does not learn */
    float *m, *v;            /* Adam's moments */
    size_t count;
} dc_parameter;

typedef struct dc_parameters {
    dc_parameter weights, biases, scales;
} dc_parameters;

/* From the fields that both hosts spell alike. */
#define DC_PARAMETERS(l, weight_count, filter_count)                                                                   \
    ((dc_parameters){{(l)->weights, (l)->weight_updates, (l)->m, (l)->v, (weight_count)},                              \
                     {(l)->biases, (l)->bias_updates, (l)->bias_m, (l)->bias_v, (filter_count)},                       \
                     {(l)->scales, (l)->scale_updates, (l)->scale_m, (l)->scale_v, (filter_count)}})

/* Both hosts' free_layer() frees Adam's moments for the weights alone. */
void dc_free_small_moments(const dc_parameters *parameters);

typedef struct dc_optimiser {
    dc_sgd sgd;
    bool adam;
    float beta1, beta2, epsilon;
    long long step; /* counts from 1 */
    float clip;     /* bounds the weights afterwards, unless 0 */
} dc_optimiser;

void dc_optimiser_step(const dc_optimiser *optimiser, const dc_parameters *parameters);

/* Forgets the gradients gathered so far, so that a layer that thaws does not take them all in one step. */
void dc_optimiser_skip(const dc_parameters *parameters);

#endif
