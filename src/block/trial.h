/* A layer with seeded random tensors, to time or to check against the twin. The commands and the tests share it. */
#ifndef DC_BLOCK_TRIAL_H
#define DC_BLOCK_TRIAL_H

#include "base/random.h"

#include <darkconv/block.h>
#include <stdbool.h>

/* Every pass stays this close to the twin, in relative L2. */
#define DC_TOLERANCE 2e-5

typedef enum dc_trial_tensor {
    DC_T_X,
    DC_T_WEIGHTS,
    DC_T_BIASES,
    DC_T_SCALES,
    DC_T_ROLLING_MEAN,
    DC_T_ROLLING_VARIANCE,
    DC_T_Z,
    DC_T_MEAN,
    DC_T_VARIANCE,
    DC_T_Y,
    DC_T_DY,
    DC_T_DX,
    DC_T_DWEIGHTS,
    DC_T_DBIASES,
    DC_T_DSCALES,
    DC_TENSOR_COUNT,
} dc_trial_tensor;

typedef struct dc_trial {
    dc_plan *plan;
    dc_block block;
    dc_block_saved saved;
    dc_block_gradients gradients;
    float *data[DC_TENSOR_COUNT];
    size_t count[DC_TENSOR_COUNT];
} dc_trial;

typedef struct dc_trial_layer {
    dc_conv_shape shape;
    dc_activation activation;
    bool batch_norm;
} dc_trial_layer;

/* Batch norm over fewer values than this magnifies rounding without limit, in any implementation. */
enum { DC_FEWEST_NORMALISED = 8 };

dc_trial_layer dc_random_layer(uint64_t *state, dc_algorithm algorithm, dc_activation activation);

dc_status dc_trial_create(const dc_trial_layer *layer, const dc_options *options, uint64_t seed, dc_trial *out);
void dc_trial_destroy(dc_trial *trial);

/* One pass of the bare convolution, between x, weights and z, or from dy into dx or dweights. */
dc_status dc_trial_pass(const dc_trial *trial, dc_pass pass, dc_write mode);

/* The relative L2 error of that pass. An overwrite starts from NaNs. */
dc_status dc_trial_check_pass(const dc_trial *trial, dc_pass pass, dc_write mode, double *error);

typedef struct dc_trial_errors {
    double inference, output, dx, dweights, dbiases, dscales;
    double twin; /* the twin's own gradients against finite differences of its loss */
} dc_trial_errors;

/* Relative L2 errors of the whole layer. */
dc_status dc_trial_check_layer(const dc_trial *trial, dc_trial_errors *errors);

/* The largest of them; NaN if any is. */
double dc_trial_worst(const dc_trial_errors *errors);

/* A shape that the algorithm takes, small enough for the twin, with tails in every dimension. */
dc_conv_shape dc_random_shape(uint64_t *state, dc_algorithm algorithm);

#endif
