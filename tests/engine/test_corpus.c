/* Real networks: the trained models give stock's outputs, and every cfg runs or is refused for a known reason. */
#include "engine/api/describe.h"
#include "engine/api/parameters.h"
#include "engine/fixture.h"
#include "engine/graph.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static glob_t models, cfgs;

static float *golden_input(const dc_engine *engine) {
    size_t count = output_floats(engine, -1);
    float *image = malloc(count * sizeof *image);
    for (size_t i = 0; image && i < count; i++) image[i] = (float)(i * 7919 % 1000) / 1000;
    return image;
}

static void expect_golden(const dc_engine *engine, const char *stem, int layer) {
    char path[4096];
    snprintf(path, sizeof path, "%s.layer%d.npy", stem, layer);
    size_t size, count = output_floats(engine, layer);
    char *npy = read_file(path, &size);
    const char *values = strchr(npy + 10, '\n') + 1;
    ck_assert_uint_eq((size_t)(npy + size - values), count * sizeof(float));
    double error = relative_error(dc_engine_output(engine, layer), (const float *)values, count);
    ck_assert_msg(error < 1e-4, "%s is off by %g", path, error);
    free(npy);
}

START_TEST(model_gives_golden_outputs) {
    const char *weights = models.gl_pathv[_i];
    char *stem = strndup(weights, strlen(weights) - strlen(".weights")), cfg[4096];
    snprintf(cfg, sizeof cfg, "%s.cfg", stem);
    dc_engine *engine;
    OK(dc_engine_open(cfg, weights, NULL, NULL, &engine));
    float *image = golden_input(engine);
    for (int all_outputs = 0; all_outputs < 2; all_outputs++) {
        OK(dc_engine_plan(engine, &(dc_engine_setup){.all_outputs = all_outputs}, NULL));
        OK(dc_engine_predict(engine, image, NULL));
        const dc_network *network = dc_engine_network(engine);
        int heads = 0;
        for (int i = 1; i < dc_network_size(network); i++) {
            if (dc_network_layer(network, i)->type != DC_LAYER_YOLO) continue;
            expect_golden(engine, stem, i - 1);
            heads++;
        }
        ck_assert_int_gt(heads, 0);
    }
    free(image);
    free(stem);
    dc_engine_destroy(engine);
}
END_TEST

/* At the smallest of a few sizes at which it has no errors; null if it has some at its own. */
static dc_network *load_small(const char *path) {
    static const int sides[] = {32, 64, 128, 256, 0};
    for (int i = 0; i < COUNT(sides); i++) {
        dc_network *network;
        dc_read_options options = {.width = sides[i], .height = sides[i], .as_darknet = true};
        if (dc_network_load(path, &options, NULL, &network) == DC_OK) return network;
        dc_network_destroy(network);
    }
    return NULL;
}

static void expect_known_refusals(const dc_diagnostics *diagnostics, const char *path) {
    static const char *const reasons[] = {"recurrent", "one-bit",           "hierarchy",  "no anchor",
                                          "no loss",   "only at inference", "contrastive"};
    ck_assert_uint_gt(dc_diagnostics_size(diagnostics), 0);
    for (size_t i = 0; i < dc_diagnostics_size(diagnostics); i++) {
        const dc_diagnostic *d = dc_diagnostics_at(diagnostics, i);
        bool known = false;
        for (int k = 0; k < COUNT(reasons); k++) known |= strstr(d->message, reasons[k]) != NULL;
        ck_assert_msg(known && d->line > 0, "%s:%d: %s", path, d->line, d->message);
    }
}

/* Both output modes give the same finite predictions. */
static void expect_prediction(dc_engine *engine, dc_engine *with_all_outputs, const char *path) {
    float *image = golden_input(engine);
    OK(dc_engine_plan(with_all_outputs, &(dc_engine_setup){.all_outputs = true}, NULL));
    OK(dc_engine_predict(with_all_outputs, image, NULL));
    OK(dc_engine_predict(engine, image, NULL));
    for (int layer = 0; layer < dc_network_size(dc_engine_network(engine)); layer++) {
        const float *output = dc_engine_output(engine, layer);
        if (!output) continue;
        double error = relative_error(output, dc_engine_output(with_all_outputs, layer), output_floats(engine, layer));
        ck_assert_msg(error < 1e-4, "%s: the modes differ by %g at layer %d", path, error, layer);
    }
    free(image);
}

static void expect_training_step(dc_engine *engine, const char *path) {
    float *image = golden_input(engine), *truth = calloc(dc_engine_truth_floats(engine) + 4, sizeof *truth), loss;
    for (int i = 0; i < 4; i++) truth[i] = 0.25F; /* a box, or four likely classes */
    OK(dc_engine_train(engine, image, truth, 1e-4F, &loss, NULL));
    ck_assert_msg(isfinite(loss) && loss > 0, "%s: the loss is %g", path, loss);
    ck_assert_msg(dc_engine_save_weights(engine, "/dev/null", NULL) == DC_OK, "%s: the weights are not finite", path);
    free(image);
    free(truth);
}

START_TEST(cfg_runs_or_is_refused_by_line) {
    const char *path = cfgs.gl_pathv[_i];
    dc_network *network = load_small(path);
    ck_assert_msg(network, "%s has errors", path);
    dc_diagnostics *diagnostics = dc_diagnostics_create();
    dc_engine *engine, *other = NULL;
    dc_status status = dc_engine_create(network, NULL, diagnostics, &engine);
    if (status == DC_OK) {
        OK(dc_engine_create(network, NULL, NULL, &other));
        OK(dc_engine_plan(engine, NULL, NULL));
        expect_prediction(engine, other, path);
        dc_engine_destroy(other);
        status = dc_engine_plan(engine, &(dc_engine_setup){.training = true, .batch = 1}, diagnostics);
    }
    if (status == DC_OK)
        expect_training_step(engine, path);
    else
        expect_known_refusals(diagnostics, path);
    dc_engine_destroy(engine);
    dc_diagnostics_destroy(diagnostics);
    dc_network_destroy(network);
}
END_TEST

/* Stock Darknet's peak resident memory for yolov4 at 416, in MiB: AlexeyAB's at 59596d7, with AVX and OpenMP. */
enum { STOCK_PREDICTING = 783, STOCK_TRAINING_8 = 9600 };

/* A plan's memory is not touched until it runs, so this costs little. */
START_TEST(yolov4_needs_less_memory_than_in_stock) {
    bool training = _i == 1;
    char path[4096];
    snprintf(path, sizeof path, "%s/cfg/alexeyab/yolov4.cfg", getenv("DARKCONV_CORPUS"));
    dc_network *network;
    dc_description *layers;
    OK(dc_network_load(path, &(dc_read_options){.width = 416, .height = 416}, NULL, &network));
    OK(dc_describe_network(network, NULL, &layers));
    OK(dc_allocate_values(network, layers));
    if (training) OK(dc_allocate_updates(network, layers));
    dc_graph graph = {.layers = layers,
                      .count = dc_network_size(network),
                      .input = dc_network_layer(network, -1)->output,
                      .batch = training ? 8 : 1,
                      .training = training,
                      .backward = training};
    for (int i = 1; i < graph.count; i++)
        if (layers[i].type == DC_LAYER_YOLO) layers[i - 1].visible = layers[i].visible = true;
    dc_graph_plan *plan;
    OK(dc_graph_plan_create(&graph, &(dc_refusal){0}, &plan));
    size_t bytes = dc_graph_plan_bytes(plan) + (training ? 2 : 1) * (size_t)dc_weights_bytes(network);
    ck_assert_uint_le(bytes >> 20, training ? STOCK_TRAINING_8 / 2 : STOCK_PREDICTING);
    dc_graph_plan_destroy(plan);
    dc_free_parameters(layers, graph.count);
    dc_free_descriptions(layers, graph.count);
    dc_network_destroy(network);
}
END_TEST

/* The large networks take a minute and some gigabytes, so they wait for DARKCONV_TEST_LARGE=1. */
static bool is_tested(const char *path) {
    dc_network *network = load_small(path);
    bool is_large = network && dc_network_totals(network).parameters > MOST_PARAMETERS;
    dc_network_destroy(network);
    return !is_large || getenv("DARKCONV_TEST_LARGE");
}

static void find(const char *pattern, glob_t *found) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", test_require_env("DARKCONV_CORPUS"), pattern);
    if (glob(path, 0, NULL, found) != 0) test_skip("the corpus is incomplete");
}

Suite *test_suite(void) {
    find("models/*/*.weights", &models);
    find("cfg/*/*.cfg", &cfgs);
    Suite *suite = suite_create("engine corpus");
    TCase *golden = tcase_create("golden"), *every_cfg = tcase_create("cfgs");
    tcase_add_loop_test(golden, model_gives_golden_outputs, 0, (int)models.gl_pathc);
    tcase_add_loop_test(every_cfg, yolov4_needs_less_memory_than_in_stock, 0, 2);
    for (int i = 0; i < (int)cfgs.gl_pathc; i++)
        if (is_tested(cfgs.gl_pathv[i])) tcase_add_loop_test(every_cfg, cfg_runs_or_is_refused_by_line, i, i + 1);
    suite_add_tcase(suite, golden);
    suite_add_tcase(suite, every_cfg);
    return suite;
}
