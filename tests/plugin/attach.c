/* dc_darknet_attach() alone, with no hook in force. */
#include "plugin/harness.h"

#include <dlfcn.h>

#define RESIDUAL                                                                                                       \
    NET SAME("tanh", "") SAME("tanh", BN) "[shortcut]\nfrom=-2\nactivation=linear\n" SAME("linear", "") COST

static void attach(network *net) {
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    ck_assert_msg(plugin, "%s", dlerror());
    ((void (*)(network *))dlsym(plugin, "dc_darknet_attach"))(net);
}

START_TEST(attaching_keeps_inference_and_makes_gradients_true) {
    network *net = load_text(RESIDUAL);
    float *stock = predict_once(net);
    attach(net);
    attach(net);
    assert_logged("took over 3 of 3");
    float *ours = predict_once(net);
    ck_assert_double_lt(relative_error(ours, stock, output_count(net)), 1e-5);
    assert_step_follows_gradient(net);
    resize_network(net, 20, 16);
    assert_step_follows_gradient(net);
    free(stock);
    free(ours);
    darknet_free(net);
}
END_TEST

START_TEST(off_changes_nothing) {
    network *net = load_text(RESIDUAL);
    layer before = net->layers[1];
    setenv("DARKCONV", "off", 1);
    attach(net);
    ck_assert(net->layers[1].forward == before.forward && net->layers[1].backward == before.backward);
    assert_logged("this is stock Darknet");
    darknet_free(net);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("attach");
    TCase *tests = quiet_case(suite, "attach");
    tcase_add_test(tests, attaching_keeps_inference_and_makes_gradients_true);
    tcase_add_test(tests, off_changes_nothing);
    return suite;
}
