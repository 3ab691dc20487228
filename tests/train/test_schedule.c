/* The learning rate and the input size over a run, and the moving average of the weights. */
#include "support/support.h"
#include "train/average.h"
#include "train/schedule.h"

#include <math.h>

static dc_network *network_of(const char *net_keys, const char *head_keys) {
    char text[512];
    int size = snprintf(text, sizeof text,
                        "[net]\nwidth=416\nheight=320\nchannels=3\nlearning_rate=0.5\n%s\n"
                        "[convolutional]\nfilters=6\nsize=1\nstride=32\nactivation=linear\n"
                        "[yolo]\nclasses=1\nanchors=10,10\n%s\n",
                        net_keys, head_keys);
    dc_network *network;
    ck_assert_int_eq(dc_network_parse(text, (size_t)size, "net.cfg", NULL, NULL, &network), DC_OK);
    return network;
}

static const struct {
    const char *keys;
    int iteration;
    double rate;
} rates[] = {
    {"policy=constant", 700, 0.5},
    {"burn_in=100", 50, 0.5 / 16},
    {"burn_in=100\npower=2", 50, 0.5 / 4},
    {"burn_in=100", 100, 0.5},
    {"policy=steps\nsteps=800,900\nscales=.1,.5", 799, 0.5},
    {"policy=steps\nsteps=800,900\nscales=.1,.5", 800, 0.05},
    {"policy=steps\nsteps=800,900\nscales=.1,.5", 900, 0.025},
    {"policy=step\nstep=300\nscale=.5", 899, 0.125},
    {"policy=exp\ngamma=.5", 3, 0.0625},
    {"policy=poly\npower=2", 750, 0.5 / 16},
    {"policy=sigmoid\ngamma=.01\nstep=400", 400, 0.25},
    {"policy=sigmoid\ngamma=.01\nstep=400", 500, 0.5 / (1 + M_E)},
    {"policy=sgdr\nsgdr_cycle=100\nlearning_rate_min=.1", 100, 0.1},
    {"policy=sgdr\nsgdr_cycle=100\nlearning_rate_min=.1", 200, 0.3}, /* halfway through a cycle of 200 */
};

START_TEST(rates_follow_each_policy) {
    char keys[128];
    snprintf(keys, sizeof keys, "max_batches=1000\n%s", rates[_i].keys);
    dc_network *network = network_of(keys, "");
    ck_assert_double_eq_tol(dc_learning_rate(network, rates[_i].iteration, 1), rates[_i].rate, 1e-7);
    dc_network_destroy(network);
}
END_TEST

START_TEST(a_random_rate_has_the_mean_of_its_power) {
    dc_network *network = network_of("max_batches=4000\npolicy=random", "");
    double sum = 0;
    for (int i = 1; i <= 4000; i++) sum += dc_learning_rate(network, i, 1);
    ck_assert_double_eq_tol(sum / 4000, 0.5 / 5, 0.01);
    dc_network_destroy(network);
}
END_TEST

/* For a width of 416, Darknet goes from 320 to 608. */
START_TEST(random_sizes_change_every_ten_iterations) {
    dc_network *network = network_of("max_batches=4000", "random=1");
    int least = 608;
    for (int i = 1; i <= 4000; i++) {
        dc_shape size = dc_training_size(network, i, 1);
        ck_assert(size.w % 32 == 0 && size.h % 32 == 0 && size.w <= 608 && size.h <= 480);
        if (i <= 10 || i > 3910) ck_assert(size.w == 608 && size.h == 480);
        if (i % 10 != 1) ck_assert_int_eq(size.w, dc_training_size(network, i - 1, 1).w);
        if (size.w < least) least = size.w;
    }
    ck_assert_int_eq(least, 320);
    dc_network_destroy(network);
}
END_TEST

START_TEST(the_average_replaces_the_weights_before_the_end) {
    dc_network *network = network_of("max_batches=2004\nema_alpha=0.75", "");
    dc_engine *engine;
    ck_assert_int_eq(dc_engine_create(network, NULL, NULL, &engine), DC_OK);
    enum { FLOATS = 6 + 6 * 3 };
    ck_assert_uint_eq(dc_average_floats(network), FLOATS);
    float average[FLOATS], *weight = dc_engine_array(engine, 0, "weights", DC_VALUES) + 17;
    for (int i = 0; i < FLOATS; i++) average[i] = NAN;
    for (int iteration = 1000; iteration <= 1005; iteration++) {
        *weight = (float)iteration;
        dc_average_follow(engine, iteration, average);
        ck_assert_float_eq(*weight, iteration == 1004 ? 0.75F * 1002 + 0.25F * 1003 : (float)iteration);
    }
    dc_engine_destroy(engine);
    dc_network_destroy(network);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("schedule");
    TCase *tests = tcase_create("schedule");
    suite_add_tcase(suite, tests);
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, rates_follow_each_policy, 0, sizeof rates / sizeof *rates);
    tcase_add_test(tests, a_random_rate_has_the_mean_of_its_power);
    tcase_add_test(tests, random_sizes_change_every_ten_iterations);
    tcase_add_test(tests, the_average_replaces_the_weights_before_the_end);
    return suite;
}
