/* Operations that work value by value, or across one pixel's channels. */
#include "ops/trial.h"

#include <stdlib.h>

static trial shape_keeping(dc_layer_type type, dc_shape shape) {
    return (trial){.layer = {.type = type, .shape = shape}, .inputs = {shape}, .batch = random_int(1, 3)};
}

static dc_shape small_shape(void) {
    return (dc_shape){.c = random_int(2, 9), .h = random_int(1, 7), .w = random_int(1, 7)};
}

static double sum_formula(const trial *t, place p) {
    const dc_shape *shape = &t->layer.shape;
    double z = 0;
    for (int i = 0; i < MOST_INPUTS && t->inputs[i].c; i++) {
        int step = t->inputs[i].w / shape->w;
        double x = input_at(t, i, (place){.image = p.image, .c = p.c, .y = p.y * step, .x = p.x * step});
        z += t->operands[WEIGHTS] ? x * t->operands[WEIGHTS][i * shape->c + p.c] : x;
    }
    return activated(t, z);
}

START_TEST(activation) {
    start_run(_i);
    trial t = shape_keeping(DC_LAYER_ACTIVATION, small_shape());
    t.layer.activation = (dc_activation)_i;
    t.channels_last = true;
    t.formula = sum_formula;
    check_trial(&t);
}
END_TEST

START_TEST(shortcut) {
    start_run(_i);
    trial t = shape_keeping(DC_LAYER_SHORTCUT, random_shape());
    t.inputs[1] = t.inputs[0];
    t.same_inputs = one_in(4);
    if (!t.same_inputs && one_in(2)) t.inputs[2] = t.inputs[0];
    t.layer.activation = random_activation();
    t.channels_last = true;
    t.formula = sum_formula;
    check_trial(&t);
}
END_TEST

START_TEST(shortcut_over_unequal_channels) {
    start_run(_i);
    dc_shape shape = random_shape();
    shape.c = (int)dc_padded(shape.c);
    trial t = shape_keeping(DC_LAYER_SHORTCUT, shape);
    for (int i = 1; i < MOST_INPUTS; i++) {
        t.inputs[i] = shape;
        t.inputs[i].c = one_in(2) ? shape.c + random_int(1, 20) : 8 * random_int(1, shape.c / 8);
    }
    t.layer.activation = random_activation();
    t.channels_last = true;
    t.formula = sum_formula;
    check_trial(&t);
}
END_TEST

START_TEST(shortcut_samples_a_larger_source) {
    start_run(_i);
    dc_shape shape = small_shape();
    trial t = shape_keeping(DC_LAYER_SHORTCUT, shape);
    for (int i = 1; i < MOST_INPUTS; i++) {
        int step = random_int(1, 3);
        t.inputs[i] = (dc_shape){.c = random_int(1, 12), .h = shape.h * step, .w = shape.w * step};
    }
    if (one_in(2)) t.layer.parameters.weights.count = (size_t)MOST_INPUTS * (size_t)shape.c;
    t.layer.activation = random_activation();
    t.formula = sum_formula;
    check_trial(&t);
}
END_TEST

static double flat_sum_formula(const trial *t, place p) {
    size_t at = index_of(t->layer.shape, (place){.c = p.c, .y = p.y, .x = p.x});
    size_t length = floats_of(t->inputs[1]);
    return input_at(t, 0, p) + (at < length ? t->operands[1][(size_t)p.image * length + at] : 0);
}

START_TEST(a_smaller_source_is_refused_unless_it_is_flattened) {
    start_run(_i);
    trial t = shape_keeping(DC_LAYER_SHORTCUT, (dc_shape){.c = 3, .h = 4, .w = 4});
    t.inputs[1] = (dc_shape){.c = 5, .h = 2, .w = 2};
    ck_assert_ptr_nonnull(refusal_of(&t));
    t.layer.options.shortcut.flattens = true;
    t.formula = flat_sum_formula;
    check_trial(&t);
}
END_TEST

static double product_formula(const trial *t, place p) {
    const dc_shape *gate = &t->inputs[0];
    place in_gate = {.image = p.image, .c = p.c % gate->c, .y = p.y % gate->h, .x = p.x % gate->w};
    return activated(t, input_at(t, 0, in_gate) * input_at(t, 1, p));
}

START_TEST(product) {
    start_run(_i);
    dc_shape shape = random_shape();
    trial t = shape_keeping(_i / 3 % 4 == 0 ? DC_LAYER_SAM : DC_LAYER_SCALE_CHANNELS, shape);
    t.inputs[1] = shape;
    if (t.layer.type == DC_LAYER_SAM) {
        t.same_inputs = one_in(3);
    } else if (_i / 3 % 4 == 1) {
        t.layer.options.scale_channels.scale_wh = true;
        t.inputs[0].c = 1;
    } else {
        t.inputs[0].h = t.inputs[0].w = 1;
    }
    t.channels_last = !t.layer.options.scale_channels.scale_wh;
    t.layer.activation = random_activation();
    t.formula = product_formula;
    check_trial(&t);

    t.inputs[0].c++;
    ck_assert_ptr_nonnull(refusal_of(&t));
}
END_TEST

/* What a dropout of 0.25 makes of ones. */
static float *dropped_ones(trial *t, uint64_t seed) {
    size_t count = (size_t)t->batch * floats_of(t->layer.shape);
    float *ones = random_values(count);
    float *y = random_values(count);
    random_fill(ones, count, 1, 1);
    t->layer.options.dropout.probability = 0.25F;
    t->data.seed = seed;
    run_forward(t, ones, y);
    free(ones);
    return y;
}

static double dropout_formula(const trial *t, place p) {
    const float *mask = t->context;
    return mask[index_of(t->layer.shape, p)] == 0 ? 0 : input_at(t, 0, p) / 0.75;
}

START_TEST(dropout_has_one_mask_for_both_passes_and_layouts) {
    start_run(_i);
    trial t = shape_keeping(DC_LAYER_DROPOUT, random_shape());
    float *mask = dropped_ones(&t, (uint64_t)_i);
    t.context = mask;
    t.channels_last = true;
    t.formula = dropout_formula;
    check_trial(&t);
    free(mask);
}
END_TEST

START_TEST(dropout_is_fair_and_fresh) {
    start_run(_i);
    enum { COUNT = 200003 };
    trial t = shape_keeping(DC_LAYER_DROPOUT, (dc_shape){.c = COUNT, .h = 1, .w = 1});
    t.batch = 1;
    float *mask = dropped_ones(&t, 0);
    float *other = dropped_ones(&t, _i == 0 ? 1 : (uint64_t)1 << 40);
    double dropped = 0;
    double also[3] = {0};
    for (int i = 0; i < COUNT; i++) {
        if (mask[i] != 0) continue;
        dropped++;
        also[0] += other[i] == 0;
        also[1] += mask[(i + 1) % COUNT] == 0;
        also[2] += mask[(i + 1024) % COUNT] == 0;
    }
    ck_assert_double_eq_tol(dropped / COUNT, 0.25, 0.01);
    for (int i = 0; i < 3; i++) ck_assert_double_eq_tol(also[i] / dropped, 0.25, 0.01);
    free(mask);
    free(other);
}
END_TEST

static double channel_at(const trial *t, place p, int channel) {
    p.c = channel;
    return input_at(t, 0, p);
}

static double channel_norm_formula(const trial *t, place p) {
    double largest = -INFINITY;
    for (int c = 0; c < t->layer.shape.c; c++) largest = fmax(largest, channel_at(t, p, c));
    double shift = t->layer.channel_norm == DC_CHANNEL_SOFTMAX_MAXVAL ? largest : 0;
    double own = 0;
    double sum = 1e-4;
    for (int c = 0; c < t->layer.shape.c; c++) {
        double x = channel_at(t, p, c);
        double weight = t->layer.channel_norm == DC_CHANNEL_RELU ? fmax(x, 0) : exp(x - shift);
        if (c == p.c) own = weight;
        sum += weight;
    }
    return own / sum;
}

START_TEST(channel_norm) {
    start_run(_i);
    trial t = shape_keeping(DC_LAYER_CONVOLUTIONAL, small_shape());
    t.kind = &dc_channel_norm_op;
    t.layer.channel_norm = (dc_channel_norm)(DC_CHANNEL_RELU + _i % 3);
    t.formula = channel_norm_formula;
    check_trial(&t);
}
END_TEST

/* The first image's box reaches rows 2 to 4 and columns 2 to 5, and the second's the first row and two columns. */
static double excitation_formula(const trial *t, place p) {
    bool inside = p.image == 0 ? p.y >= 2 && p.y < 5 && p.x >= 2 && p.x <= 5 : p.y == 0 && p.x <= 1;
    double mean = 0;
    for (int c = 0; c < t->layer.shape.c; c++) mean += channel_at(t, p, c) / t->layer.shape.c;
    double strength = t->data.iteration == 100 ? 1.5 : 0;
    return input_at(t, 0, p) + (inside ? strength * mean : 0);
}

START_TEST(excitation_fades) {
    start_run(_i);
    static const float truth[2][12] = {{0.45F, 0.45F, 0.3F, 0.3F}, {0.06F, 0.06F, 0.1F, 0.1F}};
    trial t = shape_keeping(DC_LAYER_CONVOLUTIONAL, (dc_shape){.c = 5, .h = 8, .w = 8});
    t.kind = &dc_excitation_op;
    t.batch = 2;
    t.layer.options.convolutional.assisted_excitation = 300;
    t.layer.options.convolutional.floats_per_box = 6;
    t.data = (dc_batch){.truth = truth[0], .truth_floats = 12, .iteration = _i == 0 ? 100 : 400};
    t.formula = excitation_formula;
    check_trial(&t);
}
END_TEST

static double normalization_formula(const trial *t, place p) {
    int size = t->layer.options.normalization.size;
    double squares = -pow(channel_at(t, p, size / 2), 2);
    for (int c = p.c - (size - 1) / 2; c <= p.c + size / 2; c++) squares += pow(channel_at(t, p, c), 2);
    return input_at(t, 0, p) * pow(2 + 0.25 * squares, -0.75);
}

START_TEST(normalization) {
    start_run(_i);
    trial t = shape_keeping(DC_LAYER_NORMALIZATION, small_shape());
    t.layer.options.normalization.size = _i;
    t.layer.options.normalization.alpha = 0.25F;
    t.layer.options.normalization.beta = 0.75F;
    t.layer.options.normalization.kappa = 2;
    t.formula = normalization_formula;
    check_trial(&t);
}
END_TEST

static double softmax_formula(const trial *t, place p) {
    size_t length = floats_of(t->layer.shape) / (size_t)t->layer.options.softmax.groups;
    size_t at = index_of(t->layer.shape, p);
    double sum = 0;
    for (size_t i = at - at % length; i < at - at % length + length; i++) sum += exp(t->operands[0][i] / 0.5);
    return exp(t->operands[0][at] / 0.5) / sum;
}

START_TEST(softmax_inside_a_network) {
    start_run(_i);
    trial t = shape_keeping(DC_LAYER_SOFTMAX, small_shape());
    t.layer.options.softmax.groups = one_in(2) ? 1 : t.layer.shape.h;
    t.layer.options.softmax.temperature = 0.5F;
    t.formula = softmax_formula;
    check_trial(&t);
}
END_TEST

void add_join_tests(TCase *tests) {
    tcase_add_loop_test(tests, activation, 0, DC_ACTIVATION_COUNT);
    tcase_add_loop_test(tests, shortcut, 0, 18);
    tcase_add_loop_test(tests, shortcut_over_unequal_channels, 0, 15);
    tcase_add_loop_test(tests, shortcut_samples_a_larger_source, 0, 12);
    tcase_add_test(tests, a_smaller_source_is_refused_unless_it_is_flattened);
    tcase_add_loop_test(tests, product, 0, 48);
    tcase_add_loop_test(tests, dropout_has_one_mask_for_both_passes_and_layouts, 0, 9);
    tcase_add_loop_test(tests, dropout_is_fair_and_fresh, 0, 2);
    tcase_add_loop_test(tests, channel_norm, 0, 6);
    tcase_add_loop_test(tests, excitation_fades, 0, 2);
    tcase_add_loop_test(tests, normalization, 1, 8);
    tcase_add_loop_test(tests, softmax_inside_a_network, 0, 6);
}
