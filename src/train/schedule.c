#include "train/schedule.h"

#include "base/integers.h"
#include "data/images/draws.h"
#include "data/images/task.h"

#include <math.h>
#include <string.h>

static double after_steps(const dc_layer *net, int iteration) {
    const double *steps, *scales;
    ptrdiff_t count = dc_min(dc_layer_list(net, "steps", &steps), dc_layer_list(net, "scales", &scales));
    double factor = 1;
    for (ptrdiff_t i = 0; i < count && steps[i] <= iteration; i++) factor *= scales[i];
    return factor;
}

/* Half a cosine from the full rate to the least, again and again, in cycles that grow. */
static double with_restarts(const dc_layer *net, int iteration, double rate) {
    int64_t start = 0, cycle = dc_max(dc_layer_int(net, "sgdr_cycle"), 1);
    int64_t growth = dc_max(dc_layer_int(net, "sgdr_mult"), 1);
    for (; start + cycle < iteration; cycle *= growth) start += cycle;
    double least = dc_layer_float(net, "learning_rate_min");
    return least + (rate - least) * (1 + cos((double)(iteration - start) * M_PI / (double)cycle)) / 2;
}

/* Samples take their numbers upward from 0, so the schedule takes its own downward from the top. */
static uint64_t state_for(uint64_t seed, int iteration) {
    return dc_draws_seed(seed, UINT64_MAX - (uint64_t)iteration);
}

static double rate_at(const dc_layer *net, int iteration, uint64_t seed) {
    double rate = dc_layer_float(net, "learning_rate"), power = dc_layer_float(net, "power");
    double gamma = dc_layer_float(net, "gamma");
    int burn_in = dc_layer_int(net, "burn_in"), step = dc_layer_int(net, "step"), periods = iteration / step;
    const char *policy = dc_layer_string(net, "policy");
    if (iteration < burn_in) return rate * pow((double)iteration / burn_in, power);
    if (strcmp(policy, "step") == 0) return rate * pow(dc_layer_float(net, "scale"), periods);
    if (strcmp(policy, "steps") == 0) return rate * after_steps(net, iteration);
    if (strcmp(policy, "exp") == 0) return rate * pow(gamma, iteration);
    if (strcmp(policy, "poly") == 0) return rate * pow(1 - (double)iteration / dc_layer_int(net, "max_batches"), power);
    if (strcmp(policy, "sigmoid") == 0) return rate / (1 + exp(gamma * (iteration - step)));
    if (strcmp(policy, "sgdr") == 0) return with_restarts(net, iteration, rate);
    uint64_t state = state_for(~seed, iteration);
    return strcmp(policy, "random") == 0 ? rate * pow(dc_draw_uniform(dc_seeded_draws(&state), 0, 1), power) : rate;
}

float dc_learning_rate(const dc_network *network, int iteration, uint64_t seed) {
    return (float)rate_at(dc_network_layer(network, -1), iteration, seed);
}

static int scaled_side(int side, float factor, int step) {
    return (int)fmin(round(factor * (double)side / step + 1) * step, DC_MAX_TENSOR_VALUES);
}

dc_shape dc_training_size(const dc_network *network, int iteration, uint64_t seed) {
    enum { PERIOD = 10, ENDING = 100 };
    const dc_layer *net = dc_network_layer(network, -1), *head = dc_last_detection_head(network);
    float most = head ? (float)dc_layer_float(head, "random") : 0;
    if (most == 0) return net->output;
    most = most == 1 ? 1.4F : fmaxf(most, 1 / most);

    int done = (iteration - 1) / PERIOD * PERIOD; /* when this size was chosen */
    uint64_t state = state_for(seed, done);
    bool largest = done == 0 || done > dc_layer_int(net, "max_batches") - ENDING;
    float factor = largest ? most : dc_draw_factor(dc_seeded_draws(&state), most);
    int step = dc_layer_int(net, "resize_step");
    dc_shape size = {.c = net->output.c,
                     .h = scaled_side(net->output.h, factor, step),
                     .w = scaled_side(net->output.w, factor, step)};
    return factor < 1 && (size.w > net->output.w || size.h > net->output.h) ? net->output : size;
}
