/* In real Darknet, an SGD step follows the true gradient. */
#include "layers/harness.h"
#include "layers/random_network.h"

#include <omp.h>

#define NET "[net]\nbatch=2\nchannels=3\nheight=16\nwidth=16\nmomentum=0\ndecay=0\n"
#define CONV "[convolutional]\nfilters=4\nsize=3\npad=1\nbatch_normalize=1\nactivation=swish\n"

static void assert_true_steps(network net, int first, const char *cfg) {
    for (int iteration = 1; iteration <= 2; iteration++) {
        const char *mismatch = sgd_step_mismatch(net, first);
        ck_assert_msg(!mismatch, "iteration %d at %dx%d: %s in\n%s", iteration, net.w, net.h, mismatch, cfg);
    }
}

/* Each seed runs at one thread and at two. */
static char *cfg_for_run(int run, bool resizable) {
    omp_set_num_threads(1 + run % 2);
    random_seed((unsigned)run / 2);
    return random_cfg(resizable);
}

START_TEST(random_networks) {
    char *cfg = cfg_for_run(_i, false);
    network net = network_from(0, "%s", cfg);
    assert_true_steps(net, 0, cfg);
    free_network(net);
    free(cfg);
}
END_TEST

START_TEST(random_networks_after_resizing) {
    char *cfg = cfg_for_run(_i, true);
    network net = network_from(0, "%s", cfg);
    assert_true_steps(net, 0, cfg);
    resize_network(&net, 48, 32);
    assert_true_steps(net, 0, cfg);
    free_network(net);
    free(cfg);
}
END_TEST

static double sum_of_parameters(const network *net, int end) {
    double sum = 0;
    parameter *list = network_parameters(net);
    for (const parameter *p = list; p->values && p->layer < end; p++)
        for (size_t i = 0; i < p->count; i++) sum += p->values[i];
    free(list);
    return sum;
}

/* Layers 0 to 4 are frozen, and later ones read them in every way. Stock crashes on some of these. */
START_TEST(frozen_layers_stay_frozen) {
    const char *cfg = NET CONV "[batchnorm]\n[shortcut]\nfrom=0\nweights_type=per_channel\nweights_normalization=relu\n"
                               "[dropout]\n[maxpool]\nsize=3\nstride=1\nstopbackward=1\n" CONV
                               "[shortcut]\nfrom=0,3\n[sam]\nfrom=1\n[route]\nlayers=-1,2\n" CONV "[cost]\n";
    random_seed(1);
    network net = network_from(0, "%s", cfg);
    double before = sum_of_parameters(&net, 5);
    float rolling_mean = net.layers[1].rolling_mean[0];
    assert_true_steps(net, 5, cfg);
    resize_network(&net, 32, 32);
    assert_true_steps(net, 5, cfg);
    ck_assert(sum_of_parameters(&net, 5) == before && net.layers[1].rolling_mean[0] == rolling_mean);
    free_network(net);
}
END_TEST

/* The check takes two steps each time, so the first layers are cut off for exactly one check. */
START_TEST(layers_thaw_with_true_gradients) {
    const char *cfg =
        NET CONV "[maxpool]\nsize=2\nstride=1\n" CONV "stopbackward=2\n[shortcut]\nfrom=0\n" CONV "[cost]\n";
    random_seed(7);
    network net = network_from(0, "%s", cfg);
    double before = sum_of_parameters(&net, 3);
    ck_assert_ptr_null(sgd_step_mismatch(net, 3));
    ck_assert(sum_of_parameters(&net, 3) == before);
    assert_true_steps(net, 0, cfg);
    free_network(net);
}
END_TEST

START_TEST(frozen_connected_layers_do_not_decay) {
    static const char *const keys[] = {"stopbackward=1", "onlyforward=1", "dont_update=100"};
    random_seed(2);
    network net = network_from(0, NET CONV "[connected]\noutput=5\n%s\n[connected]\noutput=3\n[cost]\n", keys[_i]);
    net.decay = 0.1F;
    float *x = random_values((size_t)net.batch * net.inputs), truth[6] = {0};
    float frozen = net.layers[1].weights[0], live = net.layers[2].weights[0];
    train_network_datum(net, x, truth);
    update_network(net);
    ck_assert(net.layers[1].weights[0] == frozen && net.layers[2].weights[0] != live);
    free_network(net);
    free(x);
}
END_TEST

#ifdef DC_HAS_IMPLICIT
START_TEST(implicit_values_learn) {
    const char *cfg = NET CONV "[implicit]\nfilters=4\n[scale_channels]\nfrom=0\n" CONV "[cost]\n";
    random_seed(3);
    network net = network_from(0, "%s", cfg);
    assert_true_steps(net, 0, cfg);
    free_network(net);
}
END_TEST
#endif

START_TEST(large_connected_layers) {
    const char *cfg = "[net]\nbatch=16\nchannels=1\nheight=4\nwidth=4\nmomentum=0\ndecay=0\n" CONV
                      "[connected]\noutput=256\nactivation=mish\n[dropout]\n[connected]\noutput=4\n[softmax]\n";
    random_seed(6);
    network net = network_from(0, "%s", cfg);
    assert_true_steps(net, 0, cfg);
    free_network(net);
}
END_TEST

/* A binary convolution is stock's and overwrites its input's delta. With its weights at 0, only the shortcut counts. */
START_TEST(stock_convolutions_keep_skip_gradients) {
    random_seed(4);
    network net = network_from(0, NET "[convolutional]\nfilters=4\nsize=1\nactivation=linear\n"
                                      "[convolutional]\nfilters=4\nsize=3\npad=1\nbinary=1\n"
                                      "[shortcut]\nfrom=0\n[cost]\n");
    size_t count = (size_t)net.batch * net.layers[0].outputs;
    float *x = random_values((size_t)net.batch * net.inputs), *truth = random_values(count);
    memset(net.layers[1].weights, 0, net.layers[1].nweights * sizeof(float));
    train_network_datum(net, x, truth); /* A linear layer leaves its delta as it finds it. */
    ck_assert_double_lt(relative_error(net.layers[0].delta, net.layers[3].delta, count), 1e-6);
    free_network(net);
    free(x), free(truth);
}
END_TEST

/* The check itself must be able to fail. */
START_TEST(a_wrong_gradient_is_caught) {
    random_seed(5);
    network net = network_from(0, NET CONV "[cost]\nscale=1.1\n");
    ck_assert_ptr_nonnull(sgd_step_mismatch(net, 0));
    free_network(net);
}
END_TEST

Suite *test_suite(void) {
    const char *wanted = getenv("DARKCONV_TEST_SEEDS");
    int seeds = wanted ? atoi(wanted) : 80;
    Suite *suite = suite_create("gradients in Darknet");
    TCase *tests = darknet_case(suite, "random");
    tcase_add_loop_test(tests, random_networks, 0, 2 * seeds);
    tcase_add_loop_test(tests, random_networks_after_resizing, 0, seeds / 2);
    tests = darknet_case(suite, "chosen");
    tcase_add_test(tests, frozen_layers_stay_frozen);
    tcase_add_test(tests, layers_thaw_with_true_gradients);
    tcase_add_loop_test(tests, frozen_connected_layers_do_not_decay, 0, 3);
#ifdef DC_HAS_IMPLICIT
    tcase_add_test(tests, implicit_values_learn);
#endif
    tcase_add_test(tests, large_connected_layers);
    tcase_add_test(tests, stock_convolutions_keep_skip_gradients);
    tcase_add_test(tests, a_wrong_gradient_is_caught);
    return suite;
}
