/* Weights that the engine has trained and saved give the same prediction in a stock Darknet. */
#include "engine/fixture.h"

#include <dlfcn.h>

static const char CFG[] = "[net]\nbatch=1\nsubdivisions=1\nwidth=8\nheight=8\nchannels=3\n"
                          "[convolutional]\nfilters=8\nsize=3\npad=1\nbatch_normalize=1\nactivation=leaky\n"
                          "[convolutional]\nfilters=8\nsize=3\npad=1\nflipped=1\nactivation=leaky\n"
                          "[maxpool]\nsize=2\nstride=2\n"
                          "[connected]\noutput=5\nactivation=linear\n"
                          "[softmax]\n";

START_TEST(saved_weights_predict_alike_in_stock) {
    float image[3 * 8 * 8];
    fill_random(image, COUNT(image), 1);
    dc_engine *engine = engine_of(CFG, (dc_engine_options){0});
    OK(dc_engine_plan(engine, &(dc_engine_setup){.training = true}, NULL));
    for (int i = 0; i < 3; i++) OK(dc_engine_train(engine, image, (float[]){0, 1, 0, 0, 0}, 0.01F, NULL, NULL));
    OK(dc_engine_save_weights(engine, "net.weights", NULL));
    test_write_text("net.cfg", CFG);
    OK(dc_engine_plan(engine, NULL, NULL));
    OK(dc_engine_predict(engine, image, NULL));

    void *darknet = dlopen(DARKNET_LIBRARY, RTLD_NOW);
    ck_assert_msg(darknet, "%s", dlerror());
    void *(*load)(const char *, const char *, int) = dlsym(darknet, "load_network");
    float *(*predict)(void *, float *) = dlsym(darknet, "network_predict_ptr"); /* AlexeyAB's name for it */
    if (!predict) predict = dlsym(darknet, "network_predict");
    ck_assert(load && predict && freopen("log", "w", stderr) && freopen("log", "a", stdout));
    const float *stocks = predict(load("net.cfg", "net.weights", 0), image);
    ck_assert_double_lt(relative_error(dc_engine_output(engine, 4), stocks, 5), 1e-4);
    dc_engine_destroy(engine);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("engine and stock");
    TCase *tests = tcase_create("stock");
    suite_add_tcase(suite, tests);
    test_use_fresh_folders(tests);
    tcase_add_test(tests, saved_weights_predict_alike_in_stock);
    return suite;
}
