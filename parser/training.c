/* [net]'s batch, learning-rate schedule and random resizing. */
#include "model.h"

#include <limits.h>
#include <string.h>

static bool has(const dc_node *net, const char *key) { return dc_value_of(net, key); }

static void check_batch(const dc_node *net) {
    int batch = dc_int(net, "batch"), parts = dc_int(net, "subdivisions");
    if (!dc_sure(net, "batch") || !dc_sure(net, "subdivisions")) return;
    if (batch % parts) {
        int usable = parts < batch ? parts : batch;
        for (int tried = 0; batch % usable; tried++) usable = tried < 1 << 16 ? usable - 1 : 1;
        double real = batch < parts ? parts : batch - batch % parts;
        dc_complain(net, "subdivisions", DC_CODE_BATCH_SPLIT,
                    "subdivisions=%d does not divide batch=%d, so Darknet trains on batches of %.0f; write "
                    "subdivisions=%d, or batch=%.0f",
                    parts, batch, real, usable, real);
    } else if (dc_int(net, "contrastive") && batch / parts < 2) {
        dc_complain(
            net, "contrastive", DC_CODE_BATCH_SPLIT | DC_CRASHES,
            "contrastive=1 compares pairs of images, so Darknet refuses it unless batch/subdivisions is at least 2");
    }
}

static void check_step_order(const dc_node *net, const double *steps, int count) {
    int end = dc_sure(net, "max_batches") ? dc_int(net, "max_batches") : 0;
    for (int i = 1; i < count; i++) {
        if (steps[i] >= steps[i - 1]) continue;
        dc_complain(net, "steps", DC_CODE_SCHEDULE,
                    "steps must rise, but %.0f follows %.0f; Darknet applies it only once the earlier one is reached",
                    steps[i], steps[i - 1]);
        return;
    }
    if (end && steps[0] >= end)
        dc_complain(net, "steps", DC_CODE_SCHEDULE | DC_HARMLESS,
                    "training ends at max_batches=%d, before the first of steps, so the rate never drops; 80%% and "
                    "90%% of it are steps=%.0f,%.0f",
                    end, end * 0.8, end * 0.9);
    else if (end && steps[count - 1] > end)
        dc_complain(net, "steps", DC_CODE_SCHEDULE | DC_HARMLESS,
                    "training ends at max_batches=%d, so Darknet never reaches step %.0f", end, steps[count - 1]);
}

/* Returns whether there is one factor for each step. */
static bool check_factors(const dc_node *net, const char *key, int steps) {
    const double *factors;
    int count = dc_layer_list(&net->layer, key, &factors);
    if (!count || !dc_sure(net, key)) return true;
    for (int i = 0; i < count && i < steps; i++) {
        if (factors[i] > 0) continue;
        dc_complain(net, key, DC_CODE_SCHEDULE,
                    "%s holds %g, so learning stops or reverses at that step; factors are above 0, with a decimal "
                    "point and not a comma, as in %s=0.1,0.1",
                    key, factors[i], key);
        return false;
    }
    if (count != steps)
        dc_complain(net, key, count < steps ? DC_CODE_SCHEDULE_KEYS : DC_CODE_SCHEDULE | DC_HARMLESS,
                    "steps has %d numbers but %s has %d, so Darknet %s; give one for each step", steps, key, count,
                    count < steps ? "crashes" : "ignores the rest");
    return count == steps;
}

static void check_steps(const dc_node *net, const char *policy) {
    bool stepped = strcmp(policy, "steps") == 0;
    if (stepped && (!has(net, "steps") || !has(net, "scales"))) {
        dc_complain(net, "policy", DC_CODE_SCHEDULE_KEYS,
                    "policy=steps needs %s, so Darknet refuses it; add, for example, %s",
                    has(net, "steps")    ? "scales"
                    : has(net, "scales") ? "steps"
                                         : "steps and scales",
                    has(net, "steps") ? "scales=.1,.1" : "steps=4800,5400");
        return;
    }
    const double *steps;
    int count = dc_layer_list(&net->layer, "steps", &steps);
    if (!count || !dc_sure(net, "steps")) return;
    if (stepped || strcmp(policy, "sgdr") == 0) {
        if (check_factors(net, "scales", count) && check_factors(net, "seq_scales", count) && stepped)
            check_step_order(net, steps, count);
    } else if (!has(net, "policy") || (strcmp(policy, "step") == 0 && !has(net, "step"))) {
        dc_complain(net, has(net, "policy") ? "policy" : "steps", DC_CODE_SCHEDULE,
                    "Darknet ignores steps and scales under policy=%s, so the rate never drops; write policy=steps",
                    policy);
        if (has(net, "policy")) dc_fix(&net->network->source, dc_where(net, "policy"), "steps");
    } else {
        dc_complain(net, "steps", DC_CODE_UNUSED_KEY,
                    "Darknet ignores steps and scales under policy=%s; they need policy=steps", policy);
    }
}

static void check_rate(const dc_node *net) {
    if (dc_layer_float(&net->layer, "learning_rate") == 0)
        dc_complain(net, "learning_rate", DC_CODE_OUT_OF_RANGE | DC_HARMLESS,
                    "with learning_rate=0 nothing learns; 0.001 is usual");
    if (dc_layer_float(&net->layer, "momentum") == 1)
        dc_complain(net, "momentum", DC_CODE_OUT_OF_RANGE | DC_HARMLESS,
                    "with momentum=1 old gradients never fade; 0.9 is usual");
}

static void check_schedule(const dc_node *net) {
    const char *policy = dc_layer_string(&net->layer, "policy");
    int end = dc_int(net, "max_batches"), burn_in = dc_int(net, "burn_in");
    if (dc_sure(net, "policy")) check_steps(net, policy);
    if (!dc_sure(net, "max_batches")) return;
    if (end && burn_in >= end && dc_sure(net, "burn_in"))
        dc_complain(net, "burn_in", DC_CODE_SCHEDULE | DC_HARMLESS,
                    "burn_in=%d outlasts max_batches=%d, so the rate never reaches learning_rate", burn_in, end);
    if (!end && (strcmp(policy, "poly") == 0 || (strcmp(policy, "sgdr") == 0 && !has(net, "sgdr_cycle"))))
        dc_complain(net, "policy", DC_CODE_SCHEDULE | DC_HARMLESS,
                    "policy=%s divides by max_batches, which is 0; set it before training", policy);
}

/* The types that resize_network() handles. */
static bool can_resize(dc_layer_type type) {
    switch (type) {
    case DC_LAYER_CONNECTED:
    case DC_LAYER_LOCAL:
    case DC_LAYER_ACTIVATION:
    case DC_LAYER_IMPLICIT:
    case DC_LAYER_EMPTY:
    case DC_LAYER_RNN:
    case DC_LAYER_GRU:
    case DC_LAYER_LSTM:
    case DC_LAYER_HISTORY:
    case DC_LAYER_DETECTION:
    case DC_LAYER_SOFTMAX:
    case DC_LAYER_CONTRASTIVE: return false;
    default: return true;
    }
}

static void check_random(dc_network *network) {
    const dc_node *last = &network->nodes[network->size - 1];
    if (!network->size || dc_layer_float(&last->layer, "random") == 0 || network->source.counts[DC_ERROR]) return;
    for (const dc_node *node = network->nodes; node <= last; node++) {
        if (can_resize(node->layer.type)) continue;
        dc_complain(last, "random", DC_CODE_RANDOM_RESIZE,
                    "Darknet cannot resize the [%s] of line %d, so training stops at once; write random=0",
                    node->section->name, node->layer.line);
        return;
    }
    int step = dc_int(&network->nodes[-1], "resize_step"), working = dc_working_step(network, step);
    if (working != step)
        dc_complain(last, "random", DC_CODE_RANDOM_RESIZE,
                    "in training Darknet resizes the input to multiples of %d, at some of which this network does not "
                    "join; write %s",
                    step, working ? dc_text(last, "resize_step=%d in [net]", working) : "random=0");
}

static void check_mini_batch(const dc_network *network) {
    int images = dc_network_mini_batch(network);
    for (const dc_node *node = network->nodes; node < network->nodes + network->size; node++) {
        if (dc_volume(&node->out) * images <= INT_MAX) continue;
        dc_complain(&network->nodes[-1], "subdivisions", DC_CODE_BATCH_SIZE,
                    "a mini-batch of %d images of layer %d (line %d) overflows Darknet's counters in training; raise "
                    "subdivisions",
                    images, node->layer.index, node->layer.line);
        return;
    }
}

void dc_check_training(dc_network *network) {
    check_batch(&network->nodes[-1]);
    check_rate(&network->nodes[-1]);
    check_schedule(&network->nodes[-1]);
    check_random(network);
    check_mini_batch(network);
}
