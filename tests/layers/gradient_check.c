/* Compares a real SGD step with finite differences. */
#include "layers/harness.h"

#include <float.h>
#include <math.h>

static const double TOLERANCE = 0.01;

typedef struct batch {
    float *x, *truth;
    unsigned seed; /* for dropout and crop */
} batch;

static batch random_batch(const network *net) {
    const layer *last = &net->layers[net->n - 1];
    size_t outputs = (size_t)net->batch * last->outputs;
    batch b = {random_values((size_t)net->batch * net->w * net->h * net->c), random_values(outputs),
               (unsigned)random_int(1, 1 << 30)};
    if (last->type != SOFTMAX) return b;
    memset(b.truth, 0, outputs * sizeof *b.truth);
    int classes = last->outputs / last->groups;
    for (size_t at = 0; at < outputs; at += classes) b.truth[at + random_int(0, classes - 1)] = 1;
    return b;
}

/* Darknet reports twice the squared error that its deltas follow, and sums it in float. */
static double loss_of(network net, const batch *b) {
    srand(b->seed);
    forward_network(net, (network_state){.net = net, .input = b->x, .truth = b->truth, .train = 1});
    const layer *last = &net.layers[net.n - 1];
    double loss = 0;
    for (int i = 0; i < net.batch * last->outputs; i++) {
        if (last->type == COST) loss += pow((double)last[-1].output[i] - b->truth[i], 2) / 2;
        if (last->type == SOFTMAX && b->truth[i] != 0) loss -= log((double)last->output[i]);
    }
    return loss;
}

/* An array, what it held before the step, and minus the gradient that the step followed. */
typedef struct stepped {
    parameter p;
    float *before, *downhill;
} stepped;

static double length_of(const float *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += pow(values[i], 2);
    return sqrt(sum);
}

static void move(const stepped *s, const float *direction, double distance) {
    for (size_t i = 0; i < s->p.count; i++) s->p.values[i] = (float)(s->before[i] + distance * direction[i]);
}

typedef struct measurement {
    double slope, doubt;
} measurement;

/* The loss's slope along a direction. Long steps cross the activations' corners and short ones drown in rounding, so
 * this halves the step and keeps the result that is in least doubt. The doubt is how much three steps in a row differ,
 * plus the gap between the slopes on the two sides that does not shrink with the step, which is a corner. */
static measurement measure_slope(network net, const batch *b, const stepped *s, const float *direction, double enough) {
    enum { STEPS = 14 };
    double slopes[STEPS], gaps[STEPS], here = loss_of(net, b);
    measurement best = {NAN, INFINITY};
    for (int i = 0; i < STEPS && best.doubt > enough; i++) {
        double step = ldexp(1.0 / 64, -i);
        move(s, direction, step);
        double above = loss_of(net, b);
        move(s, direction, -step);
        double below = loss_of(net, b);
        slopes[i] = (above - below) / (2 * step), gaps[i] = (above - 2 * here + below) / step;
        if (i < 2) continue;
        double doubt =
            fabs(slopes[i] - slopes[i - 1]) + fabs(slopes[i - 1] - slopes[i - 2]) + fabs(2 * gaps[i] - gaps[i - 1]);
        doubt += FLT_EPSILON * sqrt(1 + here) / step; /* Rounding can also make the loss look flat. */
        if (doubt < best.doubt) best = (measurement){slopes[i], doubt};
    }
    move(s, direction, 0);
    return best;
}

/* The error in the slope along random signs, beyond doubt, as a share of that slope's usual size, which is the
 * gradient's length. `floor` is for arrays whose true gradient is next to nothing. */
static double slope_error(network net, const batch *b, const stepped *s, double floor) {
    float *direction = random_values(s->p.count);
    double claimed = 0, size = length_of(s->downhill, s->p.count) + floor;
    for (size_t i = 0; i < s->p.count; i++) {
        direction[i] = direction[i] < 0 ? -1 : 1;
        claimed -= (double)direction[i] * s->downhill[i];
    }
    measurement m = measure_slope(net, b, s, direction, size * TOLERANCE / 10);
    free(direction);
    return (fabs(m.slope - claimed) - 3 * m.doubt) / size;
}

/* With the rate equal to the batch, a step is exactly minus the gradient. The parameters are put back after it. */
static stepped *take_step(network net, const batch *b, size_t *count) {
    parameter *list = network_parameters(&net);
    for (*count = 0; list[*count].values;) ++*count;
    stepped *all = calloc(*count + 1, sizeof *all);
    for (size_t k = 0; k < *count; k++) {
        size_t bytes = list[k].count * sizeof(float);
        all[k] = (stepped){list[k], memcpy(malloc(bytes), list[k].values, bytes), malloc(bytes)};
    }
    free(list);
    net.learning_rate = (float)(net.batch * net.subdivisions);
    srand(b->seed);
    train_network_datum(net, b->x, b->truth);
    update_network(net);
    for (stepped *s = all; s < all + *count; s++) {
        for (size_t i = 0; i < s->p.count; i++) s->downhill[i] = s->p.values[i] - s->before[i];
        memcpy(s->p.values, s->before, s->p.count * sizeof(float));
    }
    return all;
}

const char *sgd_step_mismatch(network net, int first) {
    static char mismatch[128];
    batch b = random_batch(&net);
    size_t count;
    stepped *all = take_step(net, &b, &count);
    double floor = 1e-3 * loss_of(net, &b), worst = TOLERANCE;
    for (const stepped *s = all; s < all + count; s++) {
        double error = s->p.layer < first ? 0 : slope_error(net, &b, s, floor);
        if (error <= worst) continue;
        worst = isnan(error) ? INFINITY : error;
        snprintf(mismatch, sizeof mismatch, "layer %d's %s are off by %.3g", s->p.layer, s->p.name, error);
    }
    for (stepped *s = all; s < all + count; s++) {
        move(s, s->downhill, 0.01 / (1 + length_of(s->downhill, s->p.count)));
        free(s->before), free(s->downhill);
    }
    free(all), free(b.x), free(b.truth);
    return worst > TOLERANCE ? mismatch : NULL;
}
