#include "block/kernels.h"
#include "block/reference.h"
#include "simd/isa.h"
#include "support/shapes.h"
#include "support/support.h"

#include <math.h>

static void check_layer(dc_trial_layer layer, dc_options options, uint64_t seed) {
    dc_trial trial;
    dc_trial_errors e;
    ck_assert_int_eq(dc_trial_create(&layer, &options, seed, &trial), DC_OK);
    ck_assert_int_eq(dc_trial_check_layer(&trial, &e), DC_OK);
    ck_assert_msg(dc_trial_worst(&e) < DC_TOLERANCE,
                  "%s, %s, norm %d: infer %g, y %g, dx %g, dw %g, db %g, ds %g, twin %g", describe(trial.plan),
                  dc_activation_name(layer.activation), layer.batch_norm, e.inference, e.output, e.dx, e.dweights,
                  e.dbiases, e.dscales, e.twin);
    dc_trial_destroy(&trial);
}

START_TEST(random_layers_match_the_twin) {
    uint64_t state = _i;
    for (dc_isa isa = DC_ISA_SCALAR; isa < DC_ISA_COUNT; isa++)
        for (dc_algorithm algorithm = DC_ALGORITHM_GEMM; algorithm < DC_ALGORITHM_COUNT; algorithm++) {
            dc_trial_layer layer = dc_random_layer(&state, algorithm, _i);
            if (dc_isa_supported(isa))
                check_layer(layer, (dc_options){algorithm, isa, dc_random_between(&state, 1, 4)}, state);
        }
}
END_TEST

START_TEST(few_channels_are_split_between_threads) {
    check_layer((dc_trial_layer){{3, 2, 90, 101, 3, 1, 3, 3, 1, 1, 1, 1, 1}, DC_MISH, true},
                (dc_options){.threads = _i}, 1);
    check_layer((dc_trial_layer){{70, 2, 9, 11, 3, 1, 1, 1, 1, 1, 0, 0, 1}, DC_LEAKY, true},
                (dc_options){.threads = _i}, 1);
}
END_TEST

/* Rounding that leans one way is negligible in any one value, but the weight gradient adds it up over the batch. */
START_TEST(rounding_does_not_pile_up_over_millions_of_pixels) {
    check_layer((dc_trial_layer){{16, 1, 608, 608, 1, 1, 1, 3, 1, 1, 0, 1, 1}, DC_LINEAR, true}, (dc_options){0}, _i);
}
END_TEST

START_TEST(activations_hold_over_the_whole_range) {
    enum { COUNT = 2001 };
    float z[COUNT], y[COUNT], slope[COUNT];
    for (int i = 0; i < COUNT; i++) z[i] = sinhf(((float)i - 1000.37F) / 120); /* out to 2000 */
    dc_channel channel = {.activation = _i, .scale = 1};
    for (dc_isa isa = DC_ISA_SCALAR; isa < DC_ISA_COUNT; isa++) {
        if (!dc_isa_supported(isa)) continue;
        for (int i = 0; i < COUNT; i++) slope[i] = 1;
        dc_block_kernels_for(isa)->activate(dc_nth_piece(COUNT, 0), &channel, z, y);
        dc_block_kernels_for(isa)->deactivate(dc_nth_piece(COUNT, 0), &channel, z, slope);
        for (int i = 0; i < COUNT; i++) {
            ck_assert_double_eq_tol(y[i], dc_reference_activation(_i, z[i]), 1e-6 * fmax(1, fabsf(y[i])));
            ck_assert_double_eq_tol(slope[i], dc_reference_slope(_i, z[i]), 2e-6);
        }
    }
}
END_TEST

/* A diverged run must show as NaN, not as a plausible number. */
START_TEST(activations_keep_nan) {
    float z = NAN;
    dc_activate(_i, &z, &z, 1);
    ck_assert_float_nan(z);
}
END_TEST

START_TEST(activation_names_round_trip) {
    dc_activation found;
    ck_assert_int_eq(dc_activation_from_name(dc_activation_name(_i), &found), DC_OK);
    ck_assert_int_eq(found, _i);
    ck_assert_int_eq(dc_activation_from_name("normalize_channels", &found), DC_UNSUPPORTED);
}
END_TEST

START_TEST(batch_variance_is_biased_and_rolling_variance_is_not) {
    dc_plan *plan;
    ck_assert_int_eq(dc_plan_create(&(dc_conv_shape){2, 1, 1, 2, 1, 1, 1, 1, 1, 1, 0, 0, 1}, NULL, &plan), DC_OK);
    float x[4] = {10001, 10002, 10003, 10006}, z[4], y[4], one = 1, zero = 0, mean, variance;
    float rolling_mean = 3, rolling_variance = 2;
    dc_block block = {DC_LINEAR, &one, &zero, &one, &rolling_mean, &rolling_variance, .rolling_rate = 0.5F};
    ck_assert_int_eq(dc_block_forward(plan, &block, x, NULL, y), DC_INVALID);
    ck_assert_int_eq(dc_block_forward(plan, &block, x, &(dc_block_saved){z, &mean, &variance}, y), DC_OK);
    ck_assert_float_eq(mean, 10003);
    ck_assert_float_eq(variance, 3.5F);
    ck_assert_float_eq(rolling_mean, 5003);
    ck_assert_float_eq_tol(rolling_variance, (2 + 14.F / 3) / 2, 1e-6);
    dc_plan_destroy(plan);
}
END_TEST

START_TEST(the_update_is_darknets) {
    enum { COUNT = 50021 };
    static float values[COUNT], updates[COUNT];
    for (int i = 0; i < COUNT; i++) values[i] = 2, updates[i] = (float)(i % 7);
    dc_sgd_update(&(dc_sgd){.rate = 0.5F, .momentum = 0.75F, .decay = 0.125F, .batch = 4}, values, updates, COUNT);
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) wrong += values[i] != 2 + (i % 7 - 1) / 8.0 || updates[i] != (i % 7 - 1) * 0.75;
    ck_assert_int_eq(wrong, 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("block");
    TCase *large = tcase_create("large");
    tcase_add_loop_test(large, few_channels_are_split_between_threads, 1, 6);
    tcase_add_loop_test(large, rounding_does_not_pile_up_over_millions_of_pixels, 1, 3);
    suite_add_tcase(suite, large);
    TCase *tests = tcase_create("small");
    tcase_add_loop_test(tests, random_layers_match_the_twin, 0, DC_ACTIVATION_COUNT);
    tcase_add_loop_test(tests, activations_hold_over_the_whole_range, 0, DC_ACTIVATION_COUNT);
    tcase_add_loop_test(tests, activations_keep_nan, 0, DC_ACTIVATION_COUNT);
    tcase_add_loop_test(tests, activation_names_round_trip, 0, DC_ACTIVATION_COUNT);
    tcase_add_test(tests, batch_variance_is_biased_and_rolling_variance_is_not);
    tcase_add_test(tests, the_update_is_darknets);
    suite_add_tcase(suite, tests);
    return suite;
}
