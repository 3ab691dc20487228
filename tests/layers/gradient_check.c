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
    double error;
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
    enum { TRIES = 14 };
    double slopes[TRIES], gaps[TRIES], here = loss_of(net, b);
    measurement best = {NAN, INFINITY};
    for (int i = 0; i < TRIES && best.doubt > enough; i++) {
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

/* With the rate equal to the batch, a step is exactly minus the gradient. The parameters are put back after it.
 * Returns whether it is the same as the step before. */
static bool take_step(network net, const batch *b, stepped *all) {
    bool same = true;
    net.learning_rate = (float)(net.batch * net.subdivisions);
    srand(b->seed);
    train_network_datum(net, b->x, b->truth);
    update_network(net);
    for (stepped *s = all; s->before; s++) {
        for (size_t i = 0; i < s->p.count; i++) {
            float step = s->p.values[i] - s->before[i];
            same = same && step == s->downhill[i];
            s->downhill[i] = step, s->p.values[i] = s->before[i];
        }
    }
    return same;
}

/* Ended by one with no values. Those of the layers from `first` on start as unproven. */
static stepped *arrays_of(const network *net, int first) {
    parameter *list = network_parameters(net);
    stepped *all = calloc(3 * (size_t)net->n + 1, sizeof *all);
    for (size_t k = 0; list[k].values; k++) {
        size_t bytes = list[k].count * sizeof(float);
        all[k] = (stepped){list[k], memcpy(malloc(bytes), list[k].values, bytes), calloc(1, bytes),
                           list[k].layer < first ? 0 : INFINITY};
    }
    free(list);
    return all;
}

/* Measures, on a new batch, the arrays that are still unproven. */
static const char *mismatch_on_a_batch(network net, stepped *all, bool *repeats) {
    static char text[128];
    const char *mismatch = NULL;
    batch b = random_batch(&net);
    take_step(net, &b, all);
    *repeats = take_step(net, &b, all);
    double floor = 1e-3 * loss_of(net, &b);
    for (stepped *s = all; s->before; s++) {
        if (!(s->error <= TOLERANCE)) s->error = slope_error(net, &b, s, floor);
        if (s->error <= TOLERANCE) continue;
        snprintf(text, sizeof text, "layer %d's %s are off by %.3g", s->p.layer, s->p.name, s->error);
        mismatch = text;
    }
    free(b.x), free(b.truth);
    return *repeats ? mismatch : "the same batch gave another step the second time";
}

/* About one measurement in 5,000 lands on a corner too sharp for any step, so an array gets a second batch. */
const char *sgd_step_mismatch(network net, int first) {
    stepped *all = arrays_of(&net, first);
    bool repeats;
    const char *mismatch = mismatch_on_a_batch(net, all, &repeats);
    if (mismatch && repeats) mismatch = mismatch_on_a_batch(net, all, &repeats);
    for (stepped *s = all; s->before; s++) {
        move(s, s->downhill, 0.01 / (1 + length_of(s->downhill, s->p.count)));
        free(s->before), free(s->downhill);
    }
    free(all);
    return mismatch;
}
