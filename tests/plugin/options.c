/* Everything else that a convolution can be in AlexeyAB's Darknet. */
#include "plugin/harness.h"

#include <darkconv/darknet.h>
#include <math.h>
#include <omp.h>

network parse_network_cfg_custom(char *path, int batch, int time_steps);
void copy_weights_net(network training, network *map);
void save_weights_upto(network net, char *path, int cutoff, int save_ema);
void ema_update(network net, float alpha);
void ema_apply(network net);

#define AROUND(middle)                                                                                                 \
    NET SAME("tanh", BN)                                                                                               \
    middle SAME("linear", "") COST
#define THROUGH_TIME(section, keys)                                                                                    \
    NET_WITH("batch=2\ntime_steps=3\n" PLAIN_SGD)                                                                      \
    SAME("tanh", "") "[" section "]\nsize=3\npad=1\noutput=3\n" keys "\n" SAME("linear", "") COST

static const char *const recurrent[] = {
    THROUGH_TIME("crnn", "hidden=5\nactivation=tanh"),
    THROUGH_TIME("crnn", "hidden=5\nactivation=logistic\nshortcut=1\n" BN),
    THROUGH_TIME("conv_lstm", "activation=linear\npeephole=0"),
    THROUGH_TIME("conv_lstm", "activation=tanh\npeephole=1\n" BN),
};

static const char *const channel_wise[] = {
    AROUND(SAME("normalize_channels_softmax", "")),
    AROUND(SAME("normalize_channels_softmax_maxval", BN)),
    AROUND(SAME("normalize_channels", "")),
};

static const char *const feed_forward[] = {
    AROUND(SAME("mish", BN "stride=2\nantialiasing=1")),
    AROUND(SAME("swish", "stride=2\nantialiasing=2") SAME("tanh", "") "[route]\nlayers=-2,-1\n"),
    AROUND(SAME("tanh", "stride=2\nantialiasing=1") SAME("tanh", "") "[shortcut]\nfrom=-2\nactivation=linear\n"),
    AROUND(SAME("gelu", BN "share_index=0") SAME("tanh", BN "share_index=0\ndilation=2")),
    AROUND(CONV("size=1\npadding=1\nstride_x=1\nstride_y=2\nactivation=tanh")),
};

START_TEST(feed_forward_gradients_are_true_at_any_size_and_batch) {
    network *net = load_text(feed_forward[_i]);
    assert_step_follows_gradient(net);
    net->batch = 3; /* as dynamic_minibatch does */
    for (int i = 0; i < net->n; i++) net->layers[i].batch = 3;
    resize_network(net, 12, 14);
    assert_step_follows_gradient(net);
    darknet_free(net);
}
END_TEST

START_TEST(channel_wise_gradients_are_true) {
    network *net = load_text(channel_wise[_i]);
    /* Keep normalize_channels away from its kink: two channels always on, two always off. */
    for (int i = 0; net->layers[1].activation == NORM_CHAN && i < 4; i++) net->layers[1].biases[i] = i % 2 ? 4 : -4;
    assert_step_follows_gradient(net);
    darknet_free(net);
}
END_TEST

START_TEST(recurrent_gradients_are_true) {
    network *net = load_text(recurrent[_i]);
    assert_step_follows_gradient(net);
    resize_network(net, 11, 10);
    assert_step_follows_gradient(net);
    darknet_free(net);
}
END_TEST

static void assert_close(float *actual, float *expected, size_t count) {
    ck_assert_double_lt(relative_error(actual, expected, count), 1e-5);
    free(actual);
    free(expected);
}

/* Twice, as recurrent layers carry their state on. */
START_TEST(inference_equals_stock) {
    const char *cfg = _i < COUNT(recurrent) ? recurrent[_i] : channel_wise[_i - COUNT(recurrent)];
    network *net = load_text(cfg), *stock = load_with_stock_forward(cfg);
    net->learning_rate = 0;
    for (int i = 0; i < 30; i++) train_once(net); /* for rolling statistics */
    darknet_save(net, "net.weights");
    darknet_free(net);
    net = darknet_load("net.cfg", "net.weights");
    load_weights(stock, "net.weights");
    for (const layer *l = stock->layers; l < stock->layers + stock->n; l++) {
        const layer *all[] = {l,     l->input_layer, l->self_layer, l->output_layer, l->uf, l->ui, l->ug, l->uo,
                              l->wf, l->wi,          l->wg,         l->wo,           l->vf, l->vi, l->vo};
        for (int k = 0; k < COUNT(all); k++)
            for (int i = 0; all[k] && all[k]->rolling_variance && i < all[k]->n; i++)
                all[k]->rolling_variance[i] += MISSING_EPSILON;
    }
    for (int call = 0; call < 2; call++) assert_close(predict_once(net), predict_once(stock), output_count(net));
    darknet_free(net);
    darknet_free(stock);
}
END_TEST

START_TEST(antialiasing_is_the_layer_then_a_blur) {
    network *net = load_text(NET SAME("leaky", "stride=2\nantialiasing=1") "[route]\nlayers=-1\n");
    network *spelt_out = load_text(NET SAME("leaky", "") SAME("linear", "stride=2\ngroups=4"));
    static const float taps[] = {0.25F, 0.5F, 0.25F};
    for (int i = 0; i < 4 * 9; i++) spelt_out->layers[1].weights[i] = taps[i % 3] * taps[i / 3 % 3];
    memset(spelt_out->layers[1].biases, 0, 4 * sizeof(float));
    for (int size = 10; size < 20; size += 5) {
        ck_assert_uint_eq(output_count(net), output_count(spelt_out));
        assert_close(predict_once(net), predict_once(spelt_out), output_count(net));
        resize_network(net, size, size + 1);
        resize_network(spelt_out, size, size + 1);
    }
    darknet_free(net);
    darknet_free(spelt_out);
}
END_TEST

START_TEST(the_map_network_shares_the_training_one) {
    network *net = load_text(feed_forward[_i]), map = parse_network_cfg_custom("net.cfg", 1, 1);
    net->learning_rate = 0.001F;
    for (int i = 0; i < map.n; i++) free_layer(map.layers[i]);
    for (int round = 0; round < 2; round++) {
        train_once(net);
        copy_weights_net(*net, &map);
        assert_close(predict_once(&map), predict_once(net), output_count(&map));
    }
    map.n = 0;
    free_network(map);
    darknet_free(net);
}
END_TEST

START_TEST(xnor_weights_are_binarised_filter_by_filter) {
    network *net = load_text(NET SAME("leaky", "xnor=1"));
    const layer *l = &net->layers[0];
    free(predict_once(net));
    float mean = 0;
    for (int i = 36; i < 72; i++) mean += fabsf(l->weights[i]) / 36;
    ck_assert_float_eq_tol(l->binary_weights[40], copysignf(mean, l->weights[40]), 1e-6);
    darknet_free(net);
}
END_TEST

static void own_pass(layer l, network_state state) { (void)l, (void)state; }

START_TEST(attaching_again_leaves_a_programs_own_pointers) {
    network *net = load_text(AROUND(""));
    net->layers[1].forward = net->layers[1].backward = own_pass;
    dc_darknet_attach(net);
    ck_assert(net->layers[1].forward == own_pass && net->layers[1].backward == own_pass);
    darknet_free(net);
}
END_TEST

START_TEST(training_goes_on_after_fusing) {
    network *net = load_text(AROUND(SAME("mish", BN)));
    fuse_conv_batchnorm(*net);
    assert_step_follows_gradient(net);
    darknet_free(net);
}
END_TEST

typedef struct schedule {
    const char *first, *second; /* keys of the two layers */
    int first_step;             /* in which the first layer moves; 0 for none of five */
} schedule;

static const schedule schedules[] = {
    {"", "", 1},
    {"dont_update=2", "", 3},
    {"burnin_update=2", "", 4},
    {"", "train_only_bn=1", 0},
    {"onlyforward=1", "", 0},
    {"", "stopbackward=1", 0},
    {"", "stopbackward=3", 4},
    {"learning_rate=0", "", 0},
};

START_TEST(frozen_layers_do_not_even_decay) {
    char cfg[1024];
    snprintf(cfg, sizeof cfg,
             NET_WITH("batch=2\nlearning_rate=0.001\ndecay=0.1\nburn_in=2\n") SAME("tanh", BN "%s")
                 SAME("tanh", BN "%s") SAME("linear", "") COST,
             schedules[_i].first, schedules[_i].second);
    network *net = load_text(cfg);
    const layer *l = &net->layers[0];
    float weight = l->weights[0], bias = l->biases[0], last = net->layers[2].weights[0];
    for (int step = 1; step <= 5; step++) {
        train_once(net);
        bool learns = schedules[_i].first_step && step >= schedules[_i].first_step;
        ck_assert_msg((l->weights[0] != weight) == learns && (l->biases[0] != bias) == learns, "step %d", step);
    }
    ck_assert(net->layers[2].weights[0] != last);
    darknet_free(net);
}
END_TEST

/* The negated gradient of the first weight, summed over the batch, at the network's parameters. */
static double first_descent(network *net, network *probe) {
    darknet_save(net, "now.weights");
    load_weights(probe, "now.weights");
    train_once(probe);
    return ((double)probe->layers[0].weights[0] - net->layers[0].weights[0]) * net->batch;
}

START_TEST(adam_follows_its_formula) {
    network *probe = load_text(NET SAME("tanh", "") COST);
    network *net = load_text(NET_WITH("batch=2\nlearning_rate=0.02\ndecay=0.5\nadam=1\nB1=0.8\nB2=0.9\neps=0.01\n")
                                 SAME("tanh", "learning_rate=0.5") COST);
    double m = 0, v = 0;
    for (int step = 1; step <= 4; step++) {
        double weight = net->layers[0].weights[0], descent = first_descent(net, probe) - 0.5 * 2 * weight;
        m = 0.8 * m + 0.2 * descent;
        v = 0.9 * v + 0.1 * descent * descent;
        train_once(net);
        double expected = weight + 0.01 * m / (1 - pow(0.8, step)) / (sqrt(v / (1 - pow(0.9, step))) + 0.01);
        ck_assert_double_eq_tol(net->layers[0].weights[0], expected, 1e-6);
    }
    darknet_free(net);
    darknet_free(probe);
}
END_TEST

START_TEST(shared_weights_take_one_update_with_momentum_and_decay) {
    network *probe = load_text(NET SAME("tanh", "") SAME("tanh", "share_index=0") COST);
    network *net = load_text(NET_WITH("batch=2\nlearning_rate=0.01\ndecay=0.5\nmomentum=0.9\n") SAME("tanh", "")
                                 SAME("tanh", "share_index=0") COST);
    double velocity = 0;
    for (int step = 0; step < 3; step++) {
        double weight = net->layers[0].weights[0];
        velocity = 0.9 * velocity + first_descent(net, probe) - 0.5 * 2 * weight;
        train_once(net);
        ck_assert_double_eq_tol(net->layers[0].weights[0], weight + 0.01 / 2 * velocity, 1e-6);
    }
    darknet_free(net);
    darknet_free(probe);
}
END_TEST

START_TEST(clip_bounds_weights_and_grad_centr_keeps_their_sum) {
    network *net = load_text(NET SAME("tanh", "clip=0.125") SAME("tanh", BN "grad_centr=1") COST);
    double moved = 0;
    for (int i = 0; i < 36; i++) moved -= net->layers[1].weights[i];
    train_once(net);
    float largest = 0;
    for (int i = 0; i < 36; i++) {
        moved += net->layers[1].weights[i];
        largest = fmaxf(largest, fabsf(net->layers[0].weights[i]));
    }
    ck_assert_float_eq(largest, 0.125F);
#ifdef DC_HAS_grad_centr
    ck_assert_double_eq_tol(moved, 0, 1e-3);
#endif
    darknet_free(net);
}
END_TEST

#ifdef DC_HAS_weights_ema
START_TEST(the_moving_average_is_saved_and_applied_with_frozen_layers) {
    network *net = load_text(NET SAME("tanh", BN) SAME("tanh", "stopbackward=1") SAME("linear", "") COST);
    float *averaged = predict_once(net);
    ema_update(*net, 0);
    train_once(net);
    save_weights_upto(*net, "ema.weights", net->n, 1);
    network *loaded = darknet_load("net.cfg", "ema.weights");
    ema_apply(*net);
    assert_close(predict_once(loaded), predict_once(net), output_count(net));
    assert_close(predict_once(net), averaged, output_count(net));
    darknet_free(net);
    darknet_free(loaded);
}
END_TEST
#endif

#define ONE_HEAD                                                                                                       \
    "[convolutional]\nfilters=6\nsize=1\nactivation=linear\n[yolo]\nmask=0\nnum=1\nanchors=4,4\nclasses=1\n"
#define THREE_ITERATIONS "[net]\nbatch=1\nsubdivisions=1\nwidth=8\nheight=8\nchannels=4\nmax_batches=3\n"

START_TEST(excitation_adds_the_channel_mean_inside_boxes) {
    network *net = load_text(THREE_ITERATIONS SAME("linear", "assisted_excitation=1") ONE_HEAD);
    float *x = random_values(input_count(net), 1), *truth = calloc(net->layers[2].truths, sizeof *truth), plain[4 * 64];
    memcpy(truth, (float[]){0.75F, 0.75F, 0.5F, 0.5F}, 4 * sizeof *truth);
    darknet_predict(net, x);
    const float *y = net->layers[0].output;
    memcpy(plain, y, sizeof plain);
    darknet_train(net, x, truth);
    for (int pixel = 0; pixel < 64; pixel++) {
        float mean = (plain[pixel] + plain[64 + pixel] + plain[128 + pixel] + plain[192 + pixel]) / 4;
        float strength = pixel / 8 >= 4 && pixel % 8 >= 4 ? 1.5F : 0; /* 1 + cos(pi / 3) */
        ck_assert_float_eq_tol(y[64 + pixel], plain[64 + pixel] + strength * mean, 1e-5);
    }
    free(x);
    free(truth);
    darknet_free(net);
}
END_TEST

/* Layer 0's weights, less what they were, after two steps of a network large enough for every pass to start threads. */
static float *steps_on(int threads, size_t *count) {
    omp_set_num_threads(threads);
    network *net = load_text("[net]\nbatch=2\nsubdivisions=1\nwidth=40\nheight=36\nchannels=32\nmax_batches=100\n"
                             "learning_rate=0.01\nadam=1\neps=1\n"
                             "[convolutional]\nfilters=32\nsize=3\npad=1\nactivation=mish\nassisted_excitation=1\n" BN
                             "[convolutional]\nfilters=32\nsize=1\nactivation=normalize_channels_softmax_maxval\n"
                             "[shortcut]\nfrom=0\nactivation=linear\n" ONE_HEAD);
    const layer *l = &net->layers[0], *head = &net->layers[net->n - 1];
    *count = (size_t)l->nweights;
    float *x = random_values(input_count(net), 1), *truth = calloc(2 * (size_t)head->truths, sizeof *truth);
    memcpy(truth + head->truths, (float[]){0.5F, 0.5F, 0.5F, 0.5F}, 4 * sizeof *truth);
    float *moved = memcpy(malloc(*count * sizeof *moved), l->weights, *count * sizeof *moved);
    for (int step = 0; step < 2; step++) darknet_train(net, x, truth);
    for (size_t i = 0; i < *count; i++) moved[i] = l->weights[i] - moved[i];
    free(x);
    free(truth);
    darknet_free(net);
    return moved;
}

static const int thread_counts[] = {2, 7, 384};

START_TEST(any_number_of_threads_trains_alike) {
    size_t count;
    float *alone = steps_on(1, &count), *shared = steps_on(thread_counts[_i], &count);
    ck_assert_double_lt(relative_error(shared, alone, count), 1e-4);
    free(alone);
    free(shared);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("options");
    TCase *tests = quiet_case(suite, "options");
    tcase_add_loop_test(tests, feed_forward_gradients_are_true_at_any_size_and_batch, 0, COUNT(feed_forward));
    tcase_add_loop_test(tests, channel_wise_gradients_are_true, 0, COUNT(channel_wise));
    tcase_add_loop_test(tests, recurrent_gradients_are_true, 0, COUNT(recurrent));
    tcase_add_loop_test(tests, inference_equals_stock, 0, COUNT(recurrent) + COUNT(channel_wise));
    tcase_add_test(tests, antialiasing_is_the_layer_then_a_blur);
    tcase_add_loop_test(tests, the_map_network_shares_the_training_one, 0, COUNT(feed_forward));
    tcase_add_test(tests, xnor_weights_are_binarised_filter_by_filter);
    tcase_add_test(tests, attaching_again_leaves_a_programs_own_pointers);
    tcase_add_test(tests, training_goes_on_after_fusing);
    tcase_add_loop_test(tests, frozen_layers_do_not_even_decay, 0, COUNT(schedules));
    tcase_add_test(tests, adam_follows_its_formula);
    tcase_add_test(tests, shared_weights_take_one_update_with_momentum_and_decay);
    tcase_add_test(tests, clip_bounds_weights_and_grad_centr_keeps_their_sum);
#ifdef DC_HAS_weights_ema
    tcase_add_test(tests, the_moving_average_is_saved_and_applied_with_frozen_layers);
#endif
    if (all_outputs_are_visible()) tcase_add_test(tests, excitation_adds_the_channel_mean_inside_boxes);
    tcase_add_loop_test(tests, any_number_of_threads_trains_alike, 0, COUNT(thread_counts));
    return suite;
}
