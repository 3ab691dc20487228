/* The corpus's trained models give stock's outputs, with batch norm as loaded and fused. */
#include "plugin/harness.h"

#include <glob.h>

network parse_network_cfg_custom(char *path, int batch, int time_steps);

static glob_t models;

static void assert_golden(network *net, const char *stem) {
    float *x = calloc(input_count(net), sizeof *x);
    for (size_t i = 0; i < input_count(net); i++) x[i] = (float)(i * 7919 % 1000) / 1000;
    darknet_predict(net, x);
    free(x);

    int compared = 0;
    for (int i = 0; i + 1 < net->n; i++) {
        if (net->layers[i + 1].type != YOLO) continue;
        char path[4096];
        snprintf(path, sizeof path, "%s.layer%d.npy", stem, i);
        size_t size, count = net->layers[i].outputs;
        char *npy = read_whole(path, &size); /* The values are at its end. */
        ck_assert_uint_eq(size - count * sizeof(float), strchr(npy + 10, '\n') + 1 - npy);
        double error = relative_error(net->layers[i].output, (float *)(npy + size) - count, count);
        ck_assert_msg(error < 1e-4, "%s is off by %g", path, error);
        free(npy);
        compared++;
    }
    ck_assert_int_gt(compared, 0);
}

START_TEST(outputs_are_golden) {
    char *weights = models.gl_pathv[_i], *stem = strndup(weights, strlen(weights) - strlen(".weights")), cfg[4096];
    snprintf(cfg, sizeof cfg, "%s.cfg", stem);
    network net = parse_network_cfg_custom(cfg, 1, 1);
    load_weights(&net, weights);
    assert_logged("took over");
    assert_golden(&net, stem);
    fuse_conv_batchnorm(net);
    assert_golden(&net, stem);
    free_network(net);
    free(stem);
}
END_TEST

Suite *test_suite(void) {
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/models/*/*.weights", test_require_env("DARKCONV_CORPUS"));
    if (glob(pattern, 0, NULL, &models)) test_skip("the corpus has no models");
    Suite *suite = suite_create("golden");
    tcase_add_loop_test(quiet_case(suite, "golden"), outputs_are_golden, 0, (int)models.gl_pathc);
    return suite;
}
