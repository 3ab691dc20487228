/* In real Darknet, inference is stock's where stock is right, and is the same however a network is held. */
#include "layers/harness.h"
#include "layers/random_network.h"

#include <omp.h>
#include <pthread.h>

typedef void pass_fn(layer l, network_state state);
pass_fn forward_maxpool_layer, forward_local_avgpool_layer, forward_avgpool_layer, forward_upsample_layer,
    forward_route_layer, forward_shortcut_layer, forward_activation_layer, forward_sam_layer,
    forward_scale_channels_layer, forward_connected_layer, forward_batchnorm_layer, forward_crop_layer,
    forward_local_layer;

/* Null where stock is known to be wrong. */
static pass_fn *trusted_stock_forward(const network *net, const layer *l) {
    static pass_fn *const passes[BLANK] = {[MAXPOOL] = forward_maxpool_layer,
                                           [LOCAL_AVGPOOL] = forward_local_avgpool_layer,
                                           [AVGPOOL] = forward_avgpool_layer,
                                           [UPSAMPLE] = forward_upsample_layer,
                                           [ROUTE] = forward_route_layer,
                                           [SHORTCUT] = forward_shortcut_layer,
                                           [ACTIVE] = forward_activation_layer,
                                           [SAM] = forward_sam_layer,
                                           [SCALE_CHANNELS] = forward_scale_channels_layer,
                                           [CONNECTED] = forward_connected_layer,
                                           [BATCHNORM] = forward_batchnorm_layer,
                                           [CROP] = forward_crop_layer,
                                           [LOCAL] = forward_local_layer};
    bool gated = l->activation == SWISH || l->activation == MISH;
    if (l->activation == RELU6 || l->activation > MISH || (gated && l->type != SHORTCUT)) return NULL;
    if (l->type == SHORTCUT && l->n == 1 && !l->weights && net->layers[l->index].out_c != l->c) return NULL;
    if (l->type == UPSAMPLE && l->reverse != 0 && (l->w % l->stride || l->h % l->stride)) return NULL;
    if (l->type == LOCAL && l->size != 3) return NULL;
#ifndef DC_HAS_show_details /* An old Darknet has another epsilon until it fuses. */
    if (l->rolling_variance) return NULL;
#endif
    return passes[l->type];
}

static float *copy_of(const float *values, size_t count) {
    return memcpy(malloc(count * sizeof *values), values, count * sizeof *values);
}

START_TEST(each_layer_equals_stock) {
    random_seed((unsigned)_i);
    char *cfg = random_cfg(false);
    network net = network_from(_i % 2 ? 1 : 4, "%s", cfg);
    float *x = random_values((size_t)net.batch * net.inputs);
    network_predict(net, x);
    for (int i = 0; i < net.n; i++) {
        const layer *l = &net.layers[i];
        pass_fn *stock = trusted_stock_forward(&net, l);
        if (!stock) continue;
        size_t count = (size_t)l->batch * l->outputs;
        float *ours = copy_of(l->output, count);
        layer own = *l;
        float columns[l->type == LOCAL ? l->outputs * l->c * 9 : 1];
        own.col_image = columns;
        if (l->antialiasing) own.out_w = l->input_layer->w, own.out_h = l->input_layer->h;
        /* Stock's maxpool is right only on its training path. */
        network_state state = {.net = net, .index = i, .input = i ? l[-1].output : x, .train = l->type == MAXPOOL};
        state.workspace = l->antialiasing ? malloc(l->input_layer->workspace_size) : NULL;
        stock(own, state);
        free(state.workspace);
        double error = relative_error(ours, l->output, count);
        ck_assert_msg(error < 1e-5, "layer %d is off by %g in\n%s", i, error, cfg);
        free(ours);
    }
    free_network(net);
    free(x), free(cfg);
}
END_TEST

START_TEST(activations_that_stock_zeroes) {
    static const char *const layers[] = {"[activation]", "[sam]\nfrom=0", "[shortcut]\nfrom=0",
                                         "[connected]\noutput=4"};
    random_seed(1);
    network net =
        network_from(1, "[net]\nchannels=1\nheight=2\nwidth=2\n[maxpool]\nsize=1\n%s\nactivation=relu6\n", layers[_i]);
    const float expected[][4] = {{0, 1, 2, 6}, {1, 1, 4, 6}, {0, 2, 4, 6}, {0, 1, 2, 6}};
    for (int i = 0; net.layers[1].weights && i < 16; i++)
        net.layers[1].weights[i] = (float)(i % 5 == 0), net.layers[1].biases[i / 4] = 0;
    ck_assert_double_eq(relative_error(network_predict(net, (float[]){-1, 1, 2, 7}), expected[_i], 4), 0);
    free_network(net);
}
END_TEST

/* A seeded network at 64x48, trained for two steps. */
typedef struct trained {
    unsigned seed;
    int threads;
    char *cfg;
    network net;
    float *x, *output;
    size_t outputs; /* of the first image */
} trained;

static void build(trained *t) {
    random_seed(t->seed);
    do {
        free(t->cfg);
        t->cfg = random_cfg(true);
    } while (strstr(t->cfg, "[dropout]")); /* Threads would share rand(). */
    t->net = network_from(0, "%s", t->cfg);
    t->net.learning_rate = 1e-6F;
    resize_network(&t->net, 64, 48);
    t->x = random_values((size_t)t->net.batch * 3 * 64 * 48);
    t->outputs = (size_t)t->net.layers[t->net.n - 1].outputs;
}

static void *train_and_predict(void *data) {
    trained *t = data;
    omp_set_num_threads(t->threads);
    float *truth = calloc((size_t)t->net.batch * t->outputs, sizeof *truth);
    for (int step = 0; step < 2; step++) {
        train_network_datum(t->net, t->x, truth);
        update_network(t->net);
    }
    t->output = copy_of(network_predict(t->net, t->x), t->outputs);
    free(truth);
    return NULL;
}

static void release(trained *t) {
    free_network(t->net);
    free(t->cfg), free(t->x), free(t->output);
}

START_TEST(two_networks_on_two_threads_repeat_exactly) {
    trained alone = {.seed = (unsigned)_i, .threads = 1 + _i % 2}, together[2] = {alone, alone};
    pthread_t threads[2];
    build(&alone), build(&together[0]), build(&together[1]);
    train_and_predict(&alone);
    for (int i = 0; i < 2; i++) ck_assert_int_eq(pthread_create(&threads[i], NULL, train_and_predict, &together[i]), 0);
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_double_eq(relative_error(together[i].output, alone.output, alone.outputs), 0);
        release(&together[i]);
    }
    release(&alone);
}
END_TEST

/* As `detector train -map` does it, between two stretches of training. */
START_TEST(a_shallow_copy_predicts_the_same) {
    trained t = {.seed = (unsigned)_i, .threads = 2}, undisturbed = t;
    build(&t), build(&undisturbed);
    network copy = network_from(1, "%s", t.cfg);
    for (int i = 0; i < copy.n; i++) {
        layer *l = &copy.layers[i];
        if (l->antialiasing) l->antialiasing = 0, free_layer(*l->input_layer); /* The copying writes to it. */
    }
    layer *own = memcpy(malloc(copy.n * sizeof *own), copy.layers, copy.n * sizeof *own);
    for (int round = 0; round < 2; round++) {
        free(t.output), free(undisturbed.output);
        train_and_predict(&t), train_and_predict(&undisturbed);
        ck_assert_double_eq(relative_error(t.output, undisturbed.output, t.outputs), 0);
        copy_weights_net(t.net, &copy);
        ck_assert_double_lt(relative_error(network_predict(copy, t.x), t.output, t.outputs), 1e-5);
    }
    for (int i = 0; i < copy.n; i++) copy.layers[i] = own[i], free(own[i].input_layer);
    free_network(copy);
    free(own), release(&t), release(&undisturbed);
}
END_TEST

START_TEST(fusing_changes_nothing) {
    trained t = {.seed = (unsigned)_i, .threads = 2};
    build(&t);
    for (layer *l = t.net.layers; l < t.net.layers + t.net.n; l++) /* Stock's fusing lifts these to 0.001. */
        for (int i = 0; l->weights_normalization == RELU_NORMALIZATION && i < l->nweights; i++) l->weights[i] += 0.5F;
    train_and_predict(&t);
    fuse_conv_batchnorm(t.net);
    double error = relative_error(network_predict(t.net, t.x), t.output, t.outputs);
    ck_assert_msg(error < 1e-4, "off by %g in\n%s", error, t.cfg);
    release(&t);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("outputs in Darknet");
    TCase *tests = darknet_case(suite, "against stock");
    tcase_add_loop_test(tests, each_layer_equals_stock, 0, 200);
    tcase_add_loop_test(tests, activations_that_stock_zeroes, 0, 4);
    tests = darknet_case(suite, "lifecycle");
    tcase_add_loop_test(tests, two_networks_on_two_threads_repeat_exactly, 0, 20);
    tcase_add_loop_test(tests, a_shallow_copy_predicts_the_same, 0, 20);
    tcase_add_loop_test(tests, fusing_changes_nothing, 0, 40);
    return suite;
}
