/* The swapped layer computes what stock does, and its gradients are true, through everything Darknet does to it. */
#include "plugin/harness.h"

#include <math.h>

#define SKIPS                                                                                                          \
    NET SAME("tanh", BN) CONV("size=1\nactivation=logistic")                                                           \
        SAME("linear", BN) "[shortcut]\nfrom=-3\nactivation=linear\n" CONV(                                            \
            "size=2\nstride=2\nactivation=tanh\n" BN) "[upsample]\nstride=2\n" SAME("loggy",                           \
                                                                                    "groups=2") "[route]\nlayers=-1,-" \
                                                                                                "2\n" SAME("linear",   \
                                                                                                           "") COST

static const char *const networks[] = {
    SKIPS,
    NET SAME("tanh", BN "groups=4") SAME("tanh", "stride=2") CONV("size=5\npadding=3\nactivation=linear") COST,
};

static void assert_same_as_stock(network *net, network *stock) {
    float *ours = predict_once(net), *expected = predict_once(stock);
    ck_assert_double_lt(relative_error(ours, expected, output_count(net)), 1e-5);
    free(ours);
    free(expected);
    darknet_free(net);
    darknet_free(stock);
}

START_TEST(inference_equals_stock) {
    assert_same_as_stock(load_text(networks[_i]), load_with_stock_forward(networks[_i]));
    assert_logged("took over");
}
END_TEST

START_TEST(each_activation_equals_stock) {
    static const char *const names[] = {"logistic", "relu", "relie", "linear", "ramp",    "tanh",  "plse",
                                        "leaky",    "elu",  "loggy", "stair",  "hardtan", "lhtan", "selu"};
    for (int i = 0; i < COUNT(names); i++) {
        char cfg[512];
        snprintf(cfg, sizeof cfg, NET SAME("%s", BN) SAME("linear", ""), names[i]);
        assert_same_as_stock(load_text(cfg), load_with_stock_forward(cfg));
    }
}
END_TEST

START_TEST(a_tiny_variance_takes_the_hosts_epsilon) {
    network *nets[] = {load_text(NET SAME("linear", BN)), load_with_stock_forward(NET SAME("linear", BN))};
    for (int i = 0; i < 2; i++)
        for (int filter = 0; filter < 4; filter++)
            nets[i]->layers[0].rolling_variance[filter] = 1e-9F * (float)(filter + 1) + (float)i * MISSING_EPSILON;
    assert_same_as_stock(nets[0], nets[1]);
}
END_TEST

START_TEST(rolling_statistics_move_at_the_hosts_rate) {
#ifdef DC_HOST_alexeyab
    const float rate = 0.1F;
#else
    const float rate = 0.01F;
#endif
    network *net = load_text(NET SAME("linear", BN) COST);
    const layer *l = &net->layers[0];
    memset(l->weights, 0, l->nweights * sizeof(float)); /* so that the batch's mean is 0 */
    float before = l->rolling_mean[0];
    train_once(net);
    ck_assert_float_eq_tol(l->rolling_mean[0], before - rate * before, 1e-6);
    darknet_free(net);
}
END_TEST

START_TEST(steps_follow_the_gradient_before_and_after_resizing) {
    network *net = load_text(networks[_i]);
    assert_step_follows_gradient(net);
    assert_step_follows_gradient(net);
    resize_network(net, 14, 12);
    assert_step_follows_gradient(net);
    darknet_free(net);
}
END_TEST

START_TEST(weights_rewritten_in_place_are_used_at_once) {
    network *net = load_text(SKIPS), *other = load_text(SKIPS), *stock = load_with_stock_forward(SKIPS);
    free(predict_once(net));
    other->learning_rate = 0.01F;
    train_once(other);
    darknet_save(other, "other.weights");
    load_weights(net, "other.weights");
    load_weights(stock, "other.weights");
    assert_same_as_stock(net, stock);
    darknet_free(other);
}
END_TEST

START_TEST(a_smaller_batch_gives_the_same_first_image) {
    network *net = load_text(SKIPS), *stock = load_with_stock_forward(SKIPS);
    free(predict_once(net));
    set_batch_network(net, 1);
    assert_same_as_stock(net, stock);
}
END_TEST

START_TEST(adams_first_step_is_the_rate) {
    network *net = load_text(NET_WITH("batch=2\nlearning_rate=0.01\nadam=1\n") SAME("tanh", "") COST);
    float weight = net->layers[0].weights[5], bias = net->layers[0].biases[1];
    train_once(net);
    ck_assert_float_eq_tol(fabsf(net->layers[0].weights[5] - weight), 0.01F, 1e-6);
    ck_assert_float_eq_tol(fabsf(net->layers[0].biases[1] - bias), 0.01F, 1e-6);
    darknet_free(net);
}
END_TEST

START_TEST(binary_layers_stay_with_stock_and_say_so) {
    network *net = load_text(NET SAME("leaky", "") SAME("leaky", "xnor=1"));
    ck_assert(net->layers[0].update != net->layers[1].update);
    assert_logged("binary and xnor convolutions stay with stock");
    assert_logged("took over 1 of 2 convolutional layers");
    darknet_free(net);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("swap");
    TCase *tests = quiet_case(suite, "swap");
    tcase_add_loop_test(tests, inference_equals_stock, 0, COUNT(networks));
    tcase_add_test(tests, each_activation_equals_stock);
    tcase_add_test(tests, a_tiny_variance_takes_the_hosts_epsilon);
    tcase_add_test(tests, rolling_statistics_move_at_the_hosts_rate);
    tcase_add_loop_test(tests, steps_follow_the_gradient_before_and_after_resizing, 0, COUNT(networks));
    tcase_add_test(tests, weights_rewritten_in_place_are_used_at_once);
    tcase_add_test(tests, a_smaller_batch_gives_the_same_first_image);
    tcase_add_test(tests, adams_first_step_is_the_rate);
    tcase_add_test(tests, binary_layers_stay_with_stock_and_say_so);
    return suite;
}
