/* Gradients that sum over millions of pixels keep their accuracy. The twin would take too long, so the measure is the
 * planar convolution, which has its own test against the twin at this size. */
#include "base/random.h"
#include "block/trial.h"
#include "support/support.h"

#include <darkconv/engine.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 1024, BATCH = 3, CONVOLUTIONS = 4 };

/* A planar input, a depthwise layer, Winograd and a pointwise layer. */
static const char cfg[] = "[net]\nbatch=3\nwidth=1024\nheight=1024\nchannels=1\n"
                          "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=3\npad=1\nactivation=swish\n"
                          "[convolutional]\nbatch_normalize=1\nfilters=8\ngroups=8\nsize=3\npad=1\nactivation=swish\n"
                          "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=3\npad=1\nactivation=swish\n"
                          "[convolutional]\nbatch_normalize=1\nfilters=1\nsize=1\nactivation=linear\n[cost]\n";

static dc_engine *engine_with_gradients(const dc_network *network, bool planar, const float *images) {
    dc_engine *engine;
    ck_assert_int_eq(dc_engine_create(network, NULL, NULL, &engine), DC_OK);
    ck_assert_int_eq(dc_engine_plan(engine, &(dc_engine_setup){.training = true, .all_outputs = planar}, NULL), DC_OK);
    ck_assert_int_eq(dc_engine_add_gradients(engine, images, images, NULL, NULL), DC_OK);
    return engine;
}

START_TEST(both_layouts_give_the_same_weight_gradients) {
    dc_network *network;
    ck_assert_int_eq(dc_network_parse(cfg, strlen(cfg), "long.cfg", NULL, NULL, &network), DC_OK);
    size_t pixels = (size_t)BATCH * SIDE * SIDE;
    float *images = malloc(pixels * sizeof *images);
    uint64_t seed = 1;
    for (size_t i = 0; i < pixels; i++) images[i] = (float)dc_random(&seed);
    dc_engine *planar = engine_with_gradients(network, true, images),
              *last = engine_with_gradients(network, false, images);

    for (int i = 0; i < CONVOLUTIONS; i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        const float *wanted = dc_engine_array(planar, i, "weights", DC_UPDATES);
        const float *got = dc_engine_array(last, i, "weights", DC_UPDATES);
        double squares = 0, errors = 0;
        for (int64_t k = 0; k < layer->tensors[layer->tensor_count - 1].count; k++) {
            squares += (double)wanted[k] * wanted[k];
            errors += pow((double)got[k] - wanted[k], 2);
        }
        ck_assert_msg(sqrt(errors / squares) < DC_TOLERANCE, "layer %d: error %g", i, sqrt(errors / squares));
    }
    dc_engine_destroy(planar);
    dc_engine_destroy(last);
    dc_network_destroy(network);
    free(images);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("long sums");
    TCase *cases = tcase_create("sums");
    tcase_set_timeout(cases, 600);
    tcase_add_test(cases, both_layouts_give_the_same_weight_gradients);
    suite_add_tcase(suite, cases);
    return suite;
}
