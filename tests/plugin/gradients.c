/* Finite differences along each array's own step, which works the same in both hosts and inside recurrent layers. */
#include "plugin/harness.h"

#include <math.h>

enum { MOST_ARRAYS = 64 };

typedef struct array {
    float *values, *before, *step;
    size_t count;
} array;

typedef struct parameters {
    array arrays[MOST_ARRAYS];
    int count;
} parameters;

static void add_array(parameters *all, float *values, size_t count) {
    for (int i = 0; i < all->count; i++)
        if (all->arrays[i].values == values) return; /* shared */
    if (!values) return;
    ck_assert_int_lt(all->count, MOST_ARRAYS);
    float *before = memcpy(calloc(count, sizeof *values), values, count * sizeof *values);
    all->arrays[all->count++] = (array){values, before, calloc(count, sizeof *values), count};
}

static void add_convolution(parameters *all, const layer *l) {
    if (!l || l->type != CONVOLUTIONAL || !l->weights) return;
    add_array(all, l->weights, l->nweights);
    add_array(all, l->biases, l->n);
    add_array(all, l->scales, l->n);
}

static void collect(parameters *all, const network *net) {
    for (const layer *l = net->layers; l < net->layers + net->n; l++) {
        add_convolution(all, l);
#ifdef DC_HOST_alexeyab
        const layer *inner[] = {l->input_layer, l->self_layer, l->output_layer, l->uf, l->ui, l->ug, l->uo,
                                l->wf,          l->wi,         l->wg,           l->wo, l->vf, l->vi, l->vo};
        for (int i = 0; (l->type == CRNN || l->type == CONV_LSTM) && i < COUNT(inner); i++)
            add_convolution(all, inner[i]);
#endif
    }
}

static void restore(const parameters *all) {
    for (const array *a = all->arrays; a < all->arrays + all->count; a++)
        memcpy(a->values, a->before, a->count * sizeof(float));
}

/* Half the squared error, as Darknet's deltas have it, at the parameters that the step starts from. */
static double step_from_same_state(network *net) {
    for (const layer *l = net->layers; l < net->layers + net->n; l++)
        for (int i = 0; l->c_cpu && i < l->outputs * l->batch; i++)
            l->c_cpu[i] = l->h_cpu[i] = 0.1F * (float)(i % 5 - 2);
    train_once(net);
    const float *y = net->layers[net->n - 2].output;
    float *truth = random_values(output_count(net), 3);
    double loss = 0;
    for (size_t i = 0; i < output_count(net); i++) loss += pow((double)y[i] - truth[i], 2) / 2;
    free(truth);
    return loss;
}

static double central_difference(network *net, const parameters *all, const array *a, const float *direction,
                                 float distance) {
    double losses[2];
    for (int side = 0; side < 2; side++) {
        restore(all);
        for (size_t i = 0; i < a->count; i++) a->values[i] += (side ? distance : -distance) * direction[i];
        losses[side] = step_from_same_state(net);
    }
    return (losses[1] - losses[0]) / (2 * distance);
}

/* The float32 outputs leave noise in the loss, which a short distance magnifies. So the distance is long, and a second
 * difference cancels the error that this brings: Richardson's extrapolation, which leaves one in distance^4. */
static double slope_along(network *net, const parameters *all, const array *a, const float *direction) {
    const float distance = 0.025F;
    double near = central_difference(net, all, a, direction, distance);
    double far = central_difference(net, all, a, direction, 2 * distance);
    return near + (near - far) / 3;
}

static double dot(const float *a, const float *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += (double)a[i] * b[i];
    return sum;
}

/* The step's own direction finds a wrong length; a random one finds a missing part. */
static void check_array(network *net, const parameters *all, const array *a) {
    float *random = random_values(a->count, 4), *unit = calloc(a->count, sizeof *unit);
    const float *directions[] = {a->step, random};
    double length = sqrt(dot(a->step, a->step, a->count));
    ck_assert_msg(length > 0, "array %d did not move", (int)(a - all->arrays));
    for (int d = 0; d < COUNT(directions); d++) {
        double norm = sqrt(dot(directions[d], directions[d], a->count));
        for (size_t i = 0; i < a->count; i++) unit[i] = (float)(directions[d][i] / norm);
        double claimed = -dot(a->step, unit, a->count), measured = slope_along(net, all, a, unit);
        ck_assert_msg(fabs(claimed - measured) <= 5e-3 * length + 3e-3,
                      "array %d: slope %g, but finite differences give %g", (int)(a - all->arrays), claimed, measured);
    }
    free(random);
    free(unit);
}

void assert_step_follows_gradient(network *net) {
    parameters all = {0};
    collect(&all, net);
    ck_assert_int_gt(all.count, 0);
    step_from_same_state(net);
    for (const array *a = all.arrays; a < all.arrays + all.count; a++)
        for (size_t i = 0; i < a->count; i++) a->step[i] = (a->values[i] - a->before[i]) * (float)net->batch;
    for (int i = 0; i < all.count; i++) check_array(net, &all, &all.arrays[i]);
    restore(&all);
    for (int i = 0; i < all.count; i++) {
        free(all.arrays[i].before);
        free(all.arrays[i].step);
    }
}
