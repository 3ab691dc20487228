/* dc_darknet_attach() alone, with no hook in force. */
#include "plugin/harness.h"

#include <dlfcn.h>

#define RESIDUAL                                                                                                       \
    NET SAME("tanh", "") SAME("tanh", BN) "[shortcut]\nfrom=-2\nactivation=linear\n" SAME("linear", "") COST

static void call_plugin(const char *name, network *net) {
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    ck_assert_msg(plugin, "%s", dlerror());
    ((void (*)(network *))dlsym(plugin, name))(net);
}

static void attach(network *net) { call_plugin("dc_darknet_attach", net); }

static void detach_and_free(network *net) {
    call_plugin("dc_darknet_detach", net);
    for (const layer *l = net->layers; l < net->layers + net->n; l++) { /* Stock forgets these. */
#ifdef DC_HOST_alexeyab
        if (l->type == LOCAL) free(l->col_image);
#else
        free(l->loss);
        free(l->mask);
#endif
    }
    darknet_free(net);
}

#define AROUND(layers) NET SAME("tanh", BN) SAME("tanh", "") layers SAME("linear", "") COST
#define HALVE CONV("size=2\nstride=2\nactivation=tanh")
#define STILL "learning_rate=0\n" /* The check puts back only the convolutions' parameters. */
#define FLAT(layers)                                                                                                   \
    NET SAME("tanh", BN)                                                                                               \
    layers COST

/* Every type of layer that both hosts have and get right at inference, whether the engine runs it or stock does. */
static const char *const other_layers[] = {
    AROUND("[upsample]\nstride=2\nscale=1.5\n"),
    AROUND(HALVE "[upsample]\nstride=-2\n"),
    AROUND("[route]\nlayers=-1,0\n"),
    AROUND("[route]\nlayers=-1,0\n[shortcut]\nfrom=1\nactivation=tanh\n"),
    AROUND("[activation]\nactivation=loggy\n[shortcut]\nfrom=1\nactivation=linear\n"),
    AROUND(HALVE "[reorg]\nstride=2\n"),
    AROUND("[normalization]\nsize=3\nalpha=0.2\n[shortcut]\nfrom=1\nactivation=linear\n"),
    AROUND("[dropout]\nprobability=0\n"),
    FLAT("[local]\nfilters=2\nsize=3\nstride=1\npad=1\nactivation=tanh\n" STILL),
    FLAT("[avgpool]\n[connected]\noutput=5\nactivation=tanh\n" STILL),
    FLAT("[connected]\noutput=6\nactivation=linear\n" STILL "[softmax]\ngroups=2\ntemperature=2\nnoloss=1\n"
         "[connected]\noutput=3\nactivation=linear\n" STILL),
#ifdef DC_HOST_pjreddie
    AROUND("[shortcut]\nfrom=0\nalpha=0.5\nbeta=2\nactivation=linear\n"),
    AROUND(HALVE "[shortcut]\nfrom=0\nactivation=linear\n"),
#endif
};

#define HEAD(section, keys)                                                                                            \
    NET "[convolutional]\nfilters=14\nsize=1\nactivation=linear\n[" section                                            \
        "]\nclasses=2\nnum=2\nanchors=1,2,3,4\n" keys

/* These have corners, or draw at random, or are losses, so finite differences say nothing of them. */
static const char *const inferred_only[] = {
    AROUND("[maxpool]\nsize=3\nstride=2\n"),
    AROUND("[maxpool]\nsize=2\nstride=2\npadding=0\n"),
    HEAD("yolo", "mask=0,1\n"),
    HEAD("region", "coords=4\nsoftmax=1\n"),
    NET SAME("tanh", "") "[connected]\noutput=5\nactivation=leaky\n" BN "[softmax]\n",
    NET SAME("tanh", "") "[crop]\ncrop_height=5\ncrop_width=6\nflip=1\n",
};

static void assert_attaching_keeps_inference(network *net) {
    float *stock = predict_once(net);
    attach(net);
    for (const layer *l = net->layers; l < net->layers + net->n; l++)
        memset(l->output, 0, (size_t)l->batch * l->outputs * sizeof(float));
    float *ours = predict_once(net);
    ck_assert_double_lt(relative_error(ours, stock, output_count(net)), 1e-5);
    free(stock);
    free(ours);
}

START_TEST(other_layers_keep_their_outputs_and_pass_true_gradients) {
    network *net = load_text(other_layers[_i]);
    assert_attaching_keeps_inference(net);
    assert_step_follows_gradient(net);
    detach_and_free(net);
}
END_TEST

START_TEST(the_rest_keep_their_outputs) {
    network *net = load_text(inferred_only[_i]);
    for (int i = 0; net->layers[1].type == CONNECTED && i < 5; i++)
        net->layers[1].rolling_variance[i] = MISSING_EPSILON == 0 ? 1e-4F : 1;
    assert_attaching_keeps_inference(net);
    detach_and_free(net);
}
END_TEST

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
    detach_and_free(net);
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
    tcase_add_loop_test(tests, other_layers_keep_their_outputs_and_pass_true_gradients, 0, COUNT(other_layers));
    tcase_add_loop_test(tests, the_rest_keep_their_outputs, 0, COUNT(inferred_only));
    tcase_add_test(tests, off_changes_nothing);
    return suite;
}
