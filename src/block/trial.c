#include "block/trial.h"

#include "block/reference.h"
#include "conv/method.h"
#include "conv/reference.h"

#include <math.h>
#include <stdlib.h>

static void fill(const dc_trial *t, dc_trial_tensor tensor, double low, double high, uint64_t *state) {
    for (size_t i = 0; i < t->count[tensor]; i++) t->data[tensor][i] = (float)(low + (high - low) * dc_random(state));
}

dc_trial_layer dc_random_layer(uint64_t *state, dc_algorithm algorithm, dc_activation activation) {
    dc_trial_layer layer = {dc_random_shape(state, algorithm), activation};
    bool enough = dc_conv_out_height(&layer.shape) * dc_conv_out_width(&layer.shape) >= DC_FEWEST_NORMALISED;
    layer.batch_norm = dc_random_between(state, 0, 2) > 0 && enough;
    return layer;
}

dc_status dc_trial_create(const dc_trial_layer *layer, const dc_options *options, uint64_t seed, dc_trial *t) {
    *t = (dc_trial){0};
    dc_status status = dc_plan_create(&layer->shape, options, &t->plan);
    if (status != DC_OK) return status;
    const dc_geometry *g = dc_plan_geometry(t->plan);
    for (dc_trial_tensor i = 0; i < DC_TENSOR_COUNT; i++) {
        t->count[i] = (size_t)(i == DC_T_X || i == DC_T_DX                  ? dc_input_floats(g)
                               : i == DC_T_WEIGHTS || i == DC_T_DWEIGHTS    ? dc_weight_floats(g)
                               : i == DC_T_Z || i == DC_T_Y || i == DC_T_DY ? dc_output_floats(g)
                                                                            : layer->shape.filters);
        t->data[i] = malloc(t->count[i] * sizeof(float));
        if (!t->data[i]) {
            dc_trial_destroy(t);
            return DC_NO_MEMORY;
        }
        bool positive = i == DC_T_SCALES || i == DC_T_ROLLING_VARIANCE;
        double reach = i == DC_T_WEIGHTS ? 3 / sqrt((double)dc_filter_floats(g)) : 1; /* z spreads by about 1 */
        fill(t, i, positive ? 0.5 : i == DC_T_X ? -0.5 : -reach, positive || i == DC_T_X ? 1.5 : reach, &seed);
    }
    float **d = t->data;
    t->block = (dc_block){.activation = layer->activation,
                          .weights = d[DC_T_WEIGHTS],
                          .biases = d[DC_T_BIASES],
                          .scales = layer->batch_norm ? d[DC_T_SCALES] : NULL,
                          .rolling_mean = d[DC_T_ROLLING_MEAN],
                          .rolling_variance = d[DC_T_ROLLING_VARIANCE],
                          .rolling_rate = 0.1F};
    bool affine = !layer->batch_norm && layer->activation == DC_LINEAR;
    t->saved = (dc_block_saved){affine ? NULL : d[DC_T_Z], d[DC_T_MEAN], d[DC_T_VARIANCE]};
    t->gradients = (dc_block_gradients){d[DC_T_DWEIGHTS], d[DC_T_DBIASES], d[DC_T_DSCALES]};
    return DC_OK;
}

void dc_trial_destroy(dc_trial *t) {
    dc_plan_destroy(t->plan);
    for (int i = 0; i < DC_TENSOR_COUNT; i++) free(t->data[i]);
    *t = (dc_trial){0};
}

dc_status dc_trial_pass(const dc_trial *t, dc_pass pass, dc_write mode) {
    float *const *d = t->data;
    if (pass == DC_FORWARD) return dc_forward(t->plan, d[DC_T_X], d[DC_T_WEIGHTS], d[DC_T_Z], mode);
    if (pass == DC_BACKWARD_INPUT) return dc_backward_input(t->plan, d[DC_T_DY], d[DC_T_WEIGHTS], d[DC_T_DX], mode);
    return dc_backward_weights(t->plan, d[DC_T_X], d[DC_T_DY], d[DC_T_DWEIGHTS], mode);
}

/* A trial's tensors in double precision, in one allocation that starts at data[0]. */
typedef struct twin {
    double *data[DC_TENSOR_COUNT], *dz;
} twin;

static bool twin_create(const dc_trial *t, twin *out) {
    size_t total = t->count[DC_T_Z];
    for (int i = 0; i < DC_TENSOR_COUNT; i++) total += t->count[i];
    double *next = calloc(total, sizeof *next);
    if (!next) return false;
    for (int i = 0; i < DC_TENSOR_COUNT; next += t->count[i++]) {
        out->data[i] = next;
        for (size_t j = 0; j < t->count[i]; j++) next[j] = t->data[i][j];
    }
    out->dz = next;
    return true;
}

static double norm_of(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += values[i] * values[i];
    return sqrt(sum);
}

/* `least` is the size that the result would have if its terms did not cancel. A handful of values can cancel by chance,
 * and an error relative to what is left would say nothing. */
static double error_of(const dc_trial *t, const twin *w, dc_trial_tensor tensor, double least) {
    double sum = 0;
    for (size_t i = 0; i < t->count[tensor]; i++) sum += pow(t->data[tensor][i] - w->data[tensor][i], 2);
    return sum == 0 ? 0 : sqrt(sum) / fmax(norm_of(w->data[tensor], t->count[tensor]), least);
}

/* One typical value of a pass's result, from the size of its terms. */
static double typical(const dc_trial *t, const twin *w, dc_pass pass) {
    static const dc_trial_tensor factors[DC_PASS_COUNT][3] = {
        {DC_T_X, DC_T_WEIGHTS, DC_T_Z}, {DC_T_DY, DC_T_WEIGHTS, DC_T_DX}, {DC_T_X, DC_T_DY, DC_T_DWEIGHTS}};
    const dc_trial_tensor *f = factors[pass];
    double terms =
        (double)t->count[DC_T_Z] * (double)dc_filter_floats(dc_plan_geometry(t->plan)) / (double)t->count[f[2]];
    return norm_of(w->data[f[0]], t->count[f[0]]) * norm_of(w->data[f[1]], t->count[f[1]]) *
           sqrt(terms / (double)t->count[f[0]] / (double)t->count[f[1]]);
}

dc_status dc_trial_check_pass(const dc_trial *t, dc_pass pass, dc_write mode, double *error) {
    dc_trial_tensor result = pass == DC_FORWARD ? DC_T_Z : pass == DC_BACKWARD_INPUT ? DC_T_DX : DC_T_DWEIGHTS;
    twin w;
    if (!twin_create(t, &w)) return DC_NO_MEMORY;
    double **d = w.data;
    dc_reference_conv(dc_plan_shape(t->plan), pass, d[result == DC_T_DX ? result : DC_T_X],
                      d[result == DC_T_DWEIGHTS ? result : DC_T_WEIGHTS], d[result == DC_T_Z ? result : DC_T_DY]);
    for (size_t i = 0; i < t->count[result]; i++) {
        if (mode == DC_ACCUMULATE) d[result][i] += t->data[result][i];
        if (mode == DC_OVERWRITE) t->data[result][i] = NAN;
    }
    dc_status status = dc_trial_pass(t, pass, mode);
    *error = error_of(t, &w, result, typical(t, &w, pass));
    free(d[0]);
    return status;
}

static dc_reference_block reference_of(const dc_trial *t, const twin *w) {
    double *const *d = w->data;
    return (dc_reference_block){*dc_plan_shape(t->plan),
                                t->block.activation,
                                d[DC_T_X],
                                d[DC_T_WEIGHTS],
                                d[DC_T_BIASES],
                                t->block.scales ? d[DC_T_SCALES] : NULL,
                                d[DC_T_Z],
                                d[DC_T_MEAN],
                                d[DC_T_VARIANCE],
                                d[DC_T_Y],
                                d[DC_T_DY],
                                w->dz,
                                d[DC_T_DX],
                                d[DC_T_DWEIGHTS],
                                d[DC_T_DBIASES],
                                d[DC_T_DSCALES]};
}

static size_t filter_at(const dc_trial *t, size_t index) {
    const dc_geometry *g = dc_plan_geometry(t->plan);
    return index / (size_t)(g->y.cells * g->x.cells) % t->count[DC_T_BIASES];
}

/* Next to a kink, rounding decides which slope applies, so those outputs get no gradient. */
static void avoid_kinks(const dc_trial *t, const dc_reference_block *r) {
    const double margin = 1e-3;
    for (size_t i = 0; i < t->count[DC_T_DY]; i++) {
        double v = dc_reference_preactivation(r, filter_at(t, i), r->z[i]);
        double bend = dc_reference_slope(r->activation, v + margin) - dc_reference_slope(r->activation, v - margin);
        if (fabs(bend) > 10 * margin) r->dy[i] = t->data[DC_T_DY][i] = 0;
    }
}

/* Moves every input of the twin by `distance` along a fixed random direction. Returns the loss sum(dy * y) there. */
static double loss_after(const dc_trial *t, const twin *w, double distance, double *slope, double *size) {
    static const dc_trial_tensor pairs[][2] = {
        {DC_T_X, DC_T_DX}, {DC_T_WEIGHTS, DC_T_DWEIGHTS}, {DC_T_BIASES, DC_T_DBIASES}, {DC_T_SCALES, DC_T_DSCALES}};
    uint64_t state = 1;
    *slope = *size = 0;
    for (int p = 0; p < (t->block.scales ? 4 : 3); p++)
        for (size_t i = 0; i < t->count[pairs[p][0]]; i++) {
            double direction = dc_random(&state) - 0.5, term = direction * w->data[pairs[p][1]][i];
            w->data[pairs[p][0]][i] += distance * direction;
            *slope += term, *size += term * term;
        }
    dc_reference_block r = reference_of(t, w);
    dc_reference_block_forward(&r);
    long double loss = 0;
    for (size_t i = 0; i < t->count[DC_T_Y]; i++) loss += r.dy[i] * r.y[i];
    return (double)loss;
}

static double twin_error(const dc_trial *t, const twin *w) {
    const double h = 1e-7;
    double slope, size, above = loss_after(t, w, h, &slope, &size), below = loss_after(t, w, -2 * h, &slope, &size);
    return fabs((above - below) / (2 * h) - slope) / fmax(sqrt(size), 1e-2);
}

static double inference_error(const dc_trial *t, const twin *w, dc_status *status) {
    dc_reference_block r = reference_of(t, w);
    r.mean = w->data[DC_T_ROLLING_MEAN], r.variance = w->data[DC_T_ROLLING_VARIANCE];
    twin inferred = *w;
    inferred.data[DC_T_Y] = w->dz;
    for (size_t i = 0; i < t->count[DC_T_Y]; i++)
        w->dz[i] = dc_reference_activation(r.activation, dc_reference_preactivation(&r, filter_at(t, i), r.z[i]));
    *status = dc_block_infer(t->plan, &t->block, t->data[DC_T_X], t->data[DC_T_Y]);
    return error_of(t, &inferred, DC_T_Y, 1);
}

dc_status dc_trial_check_layer(const dc_trial *t, dc_trial_errors *e) {
    twin w;
    if (!twin_create(t, &w)) return DC_NO_MEMORY;
    dc_reference_block r = reference_of(t, &w);
    dc_reference_block_forward(&r);
    dc_status status;
    e->inference = inference_error(t, &w, &status);
    avoid_kinks(t, &r);
    dc_reference_block_backward(&r);

    float *const *d = t->data;
    for (dc_trial_tensor i = DC_T_DX; i <= DC_T_DSCALES; i++)
        for (size_t j = 0; j < t->count[i]; j++) d[i][j] = 0;
    if (status == DC_OK) status = dc_block_forward(t->plan, &t->block, d[DC_T_X], &t->saved, d[DC_T_Y]);
    if (status == DC_OK)
        status = dc_block_backward(t->plan, &t->block, d[DC_T_X], &t->saved, d[DC_T_DY], &t->gradients, d[DC_T_DX],
                                   DC_ACCUMULATE);
    double one_sum = norm_of(r.dy, t->count[DC_T_DY]) / sqrt(r.shape.filters);
    e->output = error_of(t, &w, DC_T_Y, 1);
    twin given = w;
    given.data[DC_T_DY] = w.dz; /* what the convolution's backward passes were given */
    e->dx = error_of(t, &w, DC_T_DX, typical(t, &given, DC_BACKWARD_INPUT));
    e->dweights = error_of(t, &w, DC_T_DWEIGHTS, typical(t, &given, DC_BACKWARD_WEIGHTS));
    e->dbiases = error_of(t, &w, DC_T_DBIASES, one_sum);
    e->dscales = r.scales ? error_of(t, &w, DC_T_DSCALES, one_sum) : 0;
    e->twin = twin_error(t, &w);
    free(w.data[0]);
    return status;
}

double dc_trial_worst(const dc_trial_errors *e) {
    const double all[] = {e->inference, e->output, e->dx, e->dweights, e->dbiases, e->dscales, e->twin};
    double worst = 0;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) worst = isnan(worst) || all[i] < worst ? worst : all[i];
    return worst;
}

#define PICK(low, high) dc_random_between(state, low, high)

dc_conv_shape dc_random_shape(uint64_t *state, dc_algorithm algorithm) {
    for (;;) {
        bool thin = algorithm == DC_ALGORITHM_DIRECT, wide = PICK(0, 3) == 0, square = PICK(0, 2) > 0;
        dc_conv_shape s = {.batch = PICK(1, 4), .dilation = PICK(0, 3) ? 1 : PICK(2, 3)};
        s.groups = thin ? PICK(1, 40) : PICK(0, 2) ? 1 : PICK(2, 4);
        int most = thin ? PICK(1, 4) : wide ? 20 : 100;
        s.channels = s.groups * PICK(1, most), s.filters = s.groups * PICK(1, most);
        s.height = PICK(1, wide ? 40 : 16), s.width = PICK(1, wide ? 150 : 20);
        s.size_y = PICK(0, 2) ? PICK(1, 5) : 1, s.size_x = square ? s.size_y : PICK(1, 7);
        s.stride_y = PICK(0, 1) ? 1 : PICK(1, 4), s.stride_x = square ? s.stride_y : PICK(1, 3);
        if (algorithm == DC_ALGORITHM_WINOGRAD)
            s.size_y = s.size_x = 3, s.dilation = 1, s.stride_y = s.stride_x = PICK(1, 2);
        s.padding_y = PICK(0, 1) ? s.size_y / 2 * s.dilation : PICK(0, 4);
        s.padding_x = square ? s.padding_y : PICK(0, 4);
        double products = (double)s.batch * s.filters * dc_conv_out_height(&s) * dc_conv_out_width(&s) * s.channels /
                          s.groups * s.size_y * s.size_x;
        if (products > 0 && products < 4e6) return s;
    }
}
