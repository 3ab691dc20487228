/* Freezing and the update rule, against the table of docs/plugin.md and plain formulas. */
#include "base/parallel.h"
#include "engine/fixture.h"
#include "engine/update.h"

#include <math.h>
#include <stdlib.h>

/* The keys go on the middle one of three layers. For each layer: - learns, p has frozen parameters, g also has no
 * backward pass, s also keeps its statistics. */
static const struct {
    dc_learning_keys keys;
    int iteration;
    const char *expected;
} freezings[] = {
    {{0}, 1, "---"},
    {{.dont_update = 3}, 3, "-p-"},
    {{.dont_update = 3}, 4, "---"},
    {{.burnin_update = 2}, 19, "-p-"},
    {{.burnin_update = 2}, 20, "---"},
    {{.stopbackward = 1}, 1000, "sg-"},
    {{.stopbackward = 5}, 5, "gg-"},
    {{.stopbackward = 5}, 6, "---"},
    {{.train_only_bn = true}, 1000, "pp-"},
    {{.onlyforward = true}, 1000, "-s-"},
};

START_TEST(keys_freeze_as_documented) {
    dc_description layers[3] = {[1].learning = freezings[_i].keys};
    dc_freeze_layers(layers, 3, 10, (uint64_t)freezings[_i].iteration);
    for (int i = 0; i < 3; i++) {
        char expected = freezings[_i].expected[i];
        ck_assert_int_eq(layers[i].frozen.parameters, expected != '-');
        ck_assert_int_eq(layers[i].frozen.gradient, expected == 'g' || expected == 's');
        ck_assert_int_eq(layers[i].frozen.statistics, expected == 's');
    }
}
END_TEST

enum { LAYERS = 40, FILTERS = 7 };
static const dc_update_rule RULE = {.sgd = {.rate = 0.1F, .momentum = 0.9F, .decay = 0.01F, .batch = 4},
                                    .iteration = 3,
                                    .beta1 = 0.9F,
                                    .beta2 = 0.99F,
                                    .epsilon = 1e-3F};

static dc_parameter random_parameter(size_t count, bool adam, uint64_t seed) {
    float *all = malloc(4 * count * sizeof *all);
    fill_random(all, 4 * count, seed);
    for (size_t i = 0; i < 3 * count; i++) all[i] -= 0.4F;
    return (dc_parameter){.values = all,
                          .updates = all + count,
                          .m = adam ? all + 2 * count : NULL,
                          .v = adam ? all + 3 * count : NULL,
                          .count = count};
}

/* Every mixture of the keys, in layers from a few values to more than one thread's share. */
static dc_description nth_layer(int i) {
    size_t per_filter = i % 9 == 4 ? 6007 : (size_t)(1 + i * 37 % 300);
    uint64_t seed = 3 * (uint64_t)i;
    dc_description layer = {
        .learning = {.rate_scale = i % 5 == 1 ? 0.5F : 1, .clip = i % 3 == 1 ? 0.3F : 0, .grad_centr = i % 4 >= 2},
        .batch_norm.present = i % 5 != 2,
        .frozen.parameters = i % 7 == 3,
        .shares_weights = i % 11 == 5};
    layer.parameters.weights = random_parameter(FILTERS * per_filter, i % 2, seed);
    layer.parameters.biases = random_parameter(FILTERS, i % 2, seed + 1);
    if (layer.batch_norm.present) layer.parameters.scales = random_parameter(FILTERS, i % 2, seed + 2);
    return layer;
}

static void expect_near(double found, double expected) {
    if (!(fabs(found - expected) <= 2e-6)) ck_abort_msg("%.8g should be %.8g", found, expected);
}

static void expect_updated(const dc_description *layer, const dc_parameter *before, const dc_parameter *after,
                           bool is_weights) {
    double rate = RULE.sgd.rate * layer->learning.rate_scale, batch = RULE.sgd.batch, mean = 0;
    size_t per_filter = before->count / FILTERS;
    for (size_t i = 0; i < before->count; i++) {
        if (is_weights && layer->learning.grad_centr && layer->batch_norm.present && i % per_filter == 0) {
            mean = 0;
            for (size_t k = i; k < i + per_filter; k++) mean += before->updates[k] / (double)per_filter;
        }
        double value = before->values[i], update = before->updates[i] - mean;
        if (is_weights || before->m) update -= RULE.sgd.decay * batch * value;
        if (layer->shares_weights || layer->frozen.parameters) {
            expect_near(after->values[i], value);
            expect_near(after->updates[i], layer->shares_weights ? before->updates[i] : 0);
            continue;
        }
        if (before->m) {
            double m = 0.9 * before->m[i] + 0.1 * update, v = 0.99 * before->v[i] + 0.01 * update * update;
            expect_near(after->m[i], m);
            expect_near(after->v[i], v);
            value += rate * m / (1 - pow(0.9, 3)) / (sqrt(v / (1 - pow(0.99, 3))) + RULE.epsilon);
        } else {
            value += rate / batch * update;
        }
        if (is_weights && layer->learning.clip != 0) value = fmin(fmax(value, -0.3), 0.3);
        expect_near(after->values[i], value);
        expect_near(after->updates[i], before->m ? 0 : update * RULE.sgd.momentum);
    }
}

static void free_layer(const dc_description *layer) {
    free(layer->parameters.weights.values);
    free(layer->parameters.biases.values);
    free(layer->parameters.scales.values);
}

/* On _i threads; or with 0, a layer at a time, as a host calls it. */
START_TEST(update_follows_the_formulas) {
    dc_use_threads(_i ? _i : 2);
    dc_description *layers = calloc(LAYERS, sizeof *layers);
    for (int i = 0; i < LAYERS; i++) layers[i] = nth_layer(i);
    int at_once = _i ? LAYERS : 1;
    for (int i = 0; i < LAYERS; i += at_once) dc_update_layers(layers + i, at_once, &RULE);
    for (int i = 0; i < LAYERS; i++) {
        dc_description before = nth_layer(i);
        expect_updated(&before, &before.parameters.weights, &layers[i].parameters.weights, true);
        expect_updated(&before, &before.parameters.biases, &layers[i].parameters.biases, false);
        expect_updated(&before, &before.parameters.scales, &layers[i].parameters.scales, false);
        free_layer(&before);
        free_layer(&layers[i]);
    }
    free(layers);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("engine update");
    TCase *tests = tcase_create("update");
    tcase_add_loop_test(tests, keys_freeze_as_documented, 0, COUNT(freezings));
    tcase_add_loop_test(tests, update_follows_the_formulas, 0, 4);
    suite_add_tcase(suite, tests);
    return suite;
}
