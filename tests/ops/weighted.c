/* Operations that have parameters. */
#include "ops/trial.h"

enum { MOST_FILTERS = 256 };

static double window_sum(const trial *t, place p, const double *weights) {
    const dc_window *window = &t->layer.window;
    int channels = t->inputs[0].c / window->groups;
    int first_channel = p.c / (t->layer.shape.c / window->groups) * channels;
    double sum = 0;
    for (int c = 0; c < channels; c++) {
        for (int i = 0; i < window->size; i++) {
            for (int j = 0; j < window->size; j++) {
                place tap = {.image = p.image,
                             .c = first_channel + c,
                             .y = p.y * window->stride_h - window->pad_before + i * window->dilation,
                             .x = p.x * window->stride_w - window->pad_before + j * window->dilation};
                sum += *weights++ * input_at(t, 0, tap);
            }
        }
    }
    return sum;
}

static double before_norm(const trial *t, place p) {
    if (t->layer.type == DC_LAYER_BATCHNORM) return input_at(t, 0, p);
    size_t per_filter = t->layer.parameters.weights.count / (size_t)t->layer.shape.c;
    const double *weights = t->operands[WEIGHTS] + (size_t)p.c * per_filter;
    if (t->layer.type == DC_LAYER_CONVOLUTIONAL) return window_sum(t, p, weights);
    double sum = 0;
    for (size_t i = 0; i < per_filter; i++) sum += weights[i] * t->operands[0][(size_t)p.image * per_filter + i];
    return sum;
}

static bool uses_rolling_statistics(const trial *t) { return t->inference || t->layer.frozen.statistics; }

static double block_formula(const trial *t, place p) {
    const dc_description *layer = &t->layer;
    if (!layer->batch_norm.present) return activated(t, before_norm(t, p) + t->operands[BIASES][p.c]);
    double mean = layer->parameters.rolling_mean[p.c];
    double deviation = sqrt((double)layer->parameters.rolling_variance[p.c] + layer->batch_norm.epsilon);
    if (layer->batch_norm.root_epsilon > 0)
        deviation = sqrt((double)layer->parameters.rolling_variance[p.c]) + layer->batch_norm.root_epsilon;
    if (!uses_rolling_statistics(t)) {
        dc_shape plane = {.c = 1, .h = layer->shape.h, .w = layer->shape.w};
        size_t count = (size_t)t->batch * floats_of(plane);
        double squares = 0;
        mean = 0;
        for (size_t i = 0; i < count; i++) {
            place other = place_of(plane, i);
            other.c = p.c;
            double z = before_norm(t, other);
            mean += z / (double)count;
            squares += z * z / (double)count;
        }
        deviation = sqrt(squares - mean * mean + layer->batch_norm.epsilon);
    }
    return activated(t, t->operands[SCALES][p.c] * (before_norm(t, p) - mean) / deviation + t->operands[BIASES][p.c]);
}

static trial block_trial(dc_layer_type type) {
    trial t = {.layer = {.type = type, .activation = random_activation()},
               .inputs = {{.c = 4, .h = 5, .w = 4}},
               .batch = 3,
               .formula = block_formula};
    if (type == DC_LAYER_BATCHNORM) {
        t.layer.shape = t.inputs[0];
        t.layer.activation = DC_LINEAR;
    } else if (type == DC_LAYER_CONNECTED) {
        t.layer.shape = (dc_shape){.c = 7, .h = 1, .w = 1};
        t.layer.parameters.weights.count = 7 * floats_of(t.inputs[0]);
    } else {
        int dilation = random_int(1, 2);
        t.layer.window = (dc_window){
            .size = 3, .stride_h = 2, .stride_w = 1, .dilation = dilation, .groups = 2, .pad_before = dilation};
        t.layer.shape = (dc_shape){.c = 6, .h = 3, .w = 4};
        t.layer.parameters.weights.count = (size_t)6 * 2 * 9;
    }
    t.layer.parameters.biases.count = (size_t)t.layer.shape.c;
    return t;
}

START_TEST(without_batch_norm) {
    start_run(_i);
    trial t = block_trial(_i % 2 ? DC_LAYER_CONNECTED : DC_LAYER_CONVOLUTIONAL);
    t.inference = _i / 2 % 2;
    check_trial(&t);
}
END_TEST

START_TEST(connected_on_a_large_batch) {
    start_run(_i);
    trial t = block_trial(DC_LAYER_CONNECTED);
    t.batch = 16;
    t.layer.shape.c = MOST_FILTERS;
    t.layer.parameters.biases.count = MOST_FILTERS;
    t.layer.parameters.weights.count = MOST_FILTERS * floats_of(t.inputs[0]);
    check_trial(&t);
}
END_TEST

START_TEST(with_batch_norm) {
    start_run(_i);
    static const dc_layer_type types[] = {DC_LAYER_CONVOLUTIONAL, DC_LAYER_CONNECTED, DC_LAYER_BATCHNORM};
    enum { TRAINING, FROZEN_STATISTICS, INFERENCE, EPSILON_OUTSIDE_ROOT, MODES } mode = _i / 3 % MODES;
    trial t = block_trial(types[_i % 3]);
    float mean[MOST_FILTERS];
    float variance[MOST_FILTERS];
    random_fill(mean, MOST_FILTERS, -1, 1);
    random_fill(variance, MOST_FILTERS, 0.5F, 2);
    float first_mean = mean[0];
    t.layer.batch_norm = (dc_batch_norm){.present = true, .rolling_rate = 0.1F, .epsilon = 0.01F};
    t.layer.parameters.scales.count = (size_t)t.layer.shape.c;
    t.layer.parameters.rolling_mean = mean;
    t.layer.parameters.rolling_variance = variance;
    t.layer.frozen.statistics = mode == FROZEN_STATISTICS;
    t.inference = mode >= INFERENCE;
    if (mode == EPSILON_OUTSIDE_ROOT) t.layer.batch_norm.root_epsilon = 0.25F;
    check_trial(&t);
    ck_assert_int_eq(mean[0] == first_mean, uses_rolling_statistics(&t));
}
END_TEST

static double local_formula(const trial *t, place p) {
    const dc_shape *shape = &t->layer.shape;
    size_t filter = (size_t)(p.y * shape->w + p.x) * (size_t)shape->c + (size_t)p.c;
    const double *weights = t->operands[WEIGHTS] + filter * (size_t)t->inputs[0].c * 9;
    double bias = t->operands[BIASES][index_of(*shape, (place){.c = p.c, .y = p.y, .x = p.x})];
    return activated(t, window_sum(t, p, weights) + bias);
}

static trial local_trial(void) {
    trial t = {
        .layer = {.type = DC_LAYER_LOCAL,
                  .shape = {.c = 3, .h = 3, .w = 4},
                  .window = {.size = 3, .stride_h = 2, .stride_w = 2, .dilation = 1, .groups = 1, .pad_before = 1},
                  .activation = random_activation()},
        .inputs = {{.c = 2, .h = 5, .w = 7}},
        .batch = 2,
        .formula = local_formula};
    t.layer.parameters.biases.count = floats_of(t.layer.shape);
    t.layer.parameters.weights.count = floats_of(t.layer.shape) * 2 * 9;
    return t;
}

START_TEST(local) {
    start_run(_i);
    trial t = local_trial();
    check_trial(&t);
}
END_TEST

static double implicit_formula(const trial *t, place p) {
    p.image = 0;
    return t->operands[WEIGHTS][index_of(t->layer.shape, p)];
}

static trial implicit_trial(void) {
    return (trial){
        .layer = {.type = DC_LAYER_IMPLICIT, .shape = {.c = 5, .h = 2, .w = 1}, .parameters.weights.count = 10},
        .batch = 3,
        .formula = implicit_formula};
}

START_TEST(implicit) {
    start_run(_i);
    trial t = implicit_trial();
    check_trial(&t);
}
END_TEST

START_TEST(frozen_parameters_get_no_gradient) {
    start_run(_i);
    trial trials[] = {block_trial(DC_LAYER_CONVOLUTIONAL), block_trial(DC_LAYER_CONNECTED), local_trial(),
                      implicit_trial()};
    trials[_i].layer.frozen.parameters = true;
    check_trial(&trials[_i]);
}
END_TEST

void add_weighted_tests(TCase *tests) {
    tcase_add_loop_test(tests, without_batch_norm, 0, 12);
    tcase_add_test(tests, connected_on_a_large_batch);
    tcase_add_loop_test(tests, with_batch_norm, 0, 24);
    tcase_add_loop_test(tests, local, 0, 4);
    tcase_add_test(tests, implicit);
    tcase_add_loop_test(tests, frozen_parameters_get_no_gradient, 0, 4);
}
