#include "simd/isa.h"
#include "support/shapes.h"
#include "support/support.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

static const float sobel[9] = {1, 0, -1, 2, 0, -2, 1, 0, -1};
static const float image[30] = {1, 1, 1, 2, 3, 1, 1, 1, 2, 3, 1, 1, 1, 2, 3,
                                2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4};
static const float ones[12] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

static dc_plan *sobel_plan(int stride, dc_algorithm algorithm) {
    dc_conv_shape shape = {.batch = 1,
                           .channels = 1,
                           .height = 6,
                           .width = 5,
                           .filters = 1,
                           .size_y = 3,
                           .size_x = 3,
                           .stride_y = stride,
                           .stride_x = stride};
    dc_plan *plan;
    ck_assert_int_eq(dc_plan_create(&shape, &(dc_options){.algorithm = algorithm}, &plan), DC_OK);
    return plan;
}

/* Only Winograd rounds on small whole numbers. */
static void expect(const float *got, const float *want, int count, dc_algorithm algorithm) {
    for (int i = 0; i < count; i++)
        ck_assert_float_eq_tol(got[i], want[i], algorithm == DC_ALGORITHM_WINOGRAD ? 2e-4 : 1e-30);
}

START_TEST(worked_example_at_stride_1) {
    dc_plan *plan = sobel_plan(1, _i);
    float dw[9], dx[30], want[30];
    for (int i = 0; i < 30; i++) want[i] = (float[]){1, 3, 4, 4, 3, 1}[i / 5] * (float[]){1, 1, 0, -1, -1}[i % 5];
    dc_backward_weights(plan, image, ones, dw, DC_OVERWRITE);
    dc_backward_input(plan, ones, sobel, dx, DC_OVERWRITE);
    expect(dw, (float[]){15, 18, 25, 21, 23, 28, 30, 31, 34}, 9, _i);
    expect(dx, want, 30, _i);
    dc_plan_destroy(plan);
}
END_TEST

START_TEST(worked_example_at_stride_2) {
    dc_plan *plan = sobel_plan(2, _i);
    float y[4], dw[9];
    dc_forward(plan, image, sobel, y, DC_OVERWRITE);
    dc_backward_weights(plan, image, ones, dw, DC_OVERWRITE);
    expect(y, (float[]){0, -8, 0, -4}, 4, _i);
    expect(dw, (float[]){4, 6, 8, 6, 7, 9, 8, 9, 10}, 9, _i);
    dc_plan_destroy(plan);
}
END_TEST

static void check_passes(dc_conv_shape shape, dc_options options, uint64_t *state) {
    dc_trial trial;
    ck_assert_int_eq(dc_trial_create(&(dc_trial_layer){.shape = shape}, &options, *state, &trial), DC_OK);
    for (dc_pass pass = 0; pass < DC_PASS_COUNT; pass++) {
        double error;
        dc_write mode = dc_random_between(state, DC_OVERWRITE, DC_ACCUMULATE);
        ck_assert_int_eq(dc_trial_check_pass(&trial, pass, mode, &error), DC_OK);
        ck_assert_msg(error < DC_TOLERANCE, "%s, %s, pass %d, mode %d: error %g", describe(trial.plan),
                      dc_algorithm_name(dc_plan_algorithm(trial.plan, pass)), pass, mode, error);
    }
    dc_trial_destroy(&trial);
}

static int rounds(void) {
    const char *wanted = getenv("DARKCONV_TEST_ROUNDS");
    return wanted ? (int)strtol(wanted, NULL, 10) : 60;
}

START_TEST(random_shapes_match_the_twin) {
    uint64_t state = _i;
    for (int round = 0; round < rounds(); round++) {
        dc_conv_shape shape = dc_random_shape(&state, _i);
        for (dc_isa isa = DC_ISA_SCALAR; isa < DC_ISA_COUNT; isa++)
            if (dc_isa_supported(isa))
                check_passes(shape, (dc_options){_i, isa, dc_random_between(&state, 1, 5)}, &state);
    }
}
END_TEST

/* Sizes of real networks. test_schedules.c makes sure that every way of cutting them up is tried. */
static const dc_conv_shape large[] = {
    {2, 530, 7, 7, 200, 1, 3, 3, 1, 1, 1, 1, 1},    {3, 70, 37, 41, 40, 1, 3, 3, 1, 1, 1, 1, 1},
    {2, 1100, 9, 9, 300, 1, 1, 1, 1, 1, 0, 0, 1},   {5, 3, 301, 299, 5, 1, 3, 3, 1, 1, 1, 1, 1},
    {2, 100, 31, 30, 150, 1, 3, 3, 2, 2, 1, 1, 1},  {2, 20, 150, 290, 20, 20, 5, 5, 2, 2, 2, 2, 1},
    {4, 128, 20, 20, 128, 32, 3, 3, 1, 1, 1, 1, 1}, {40, 300, 1, 1, 70, 1, 1, 1, 1, 1, 0, 0, 1},
};

START_TEST(large_shapes_match_the_twin) {
    uint64_t state = _i;
    check_passes(large[_i], (dc_options){.threads = 2}, &state);
    check_passes(large[_i], (dc_options){.threads = 64}, &state);
}
END_TEST

static const dc_trial_tensor results[DC_PASS_COUNT] = {
    [DC_FORWARD] = DC_T_Z, [DC_BACKWARD_INPUT] = DC_T_DX, [DC_BACKWARD_WEIGHTS] = DC_T_DWEIGHTS};

/* The results start as NaNs, so a pass that fails or does nothing shows. */
static void *run_passes(void *argument) {
    dc_trial *trial = argument;
    for (dc_pass pass = 0; pass < DC_PASS_COUNT; pass++) {
        for (size_t i = 0; i < trial->count[results[pass]]; i++) trial->data[results[pass]][i] = NAN;
        dc_trial_pass(trial, pass, DC_OVERWRITE);
    }
    return NULL;
}

static bool same_numbers(const dc_trial *a, const dc_trial *b, dc_trial_tensor tensor) {
    for (size_t i = 0; i < a->count[tensor]; i++)
        if (a->data[tensor][i] != b->data[tensor][i]) return false; /* as for a NaN */
    return true;
}

START_TEST(two_callers_of_one_plan_get_the_bits_of_one_alone) {
    dc_trial alone, callers[2];
    pthread_t threads[2];
    dc_trial_layer layer = {.shape = large[_i]};
    dc_options options = {.threads = 3};
    ck_assert_int_eq(dc_trial_create(&layer, &options, 7, &alone), DC_OK);
    run_passes(&alone);
    for (int i = 0; i < 2; i++) {
        ck_assert_int_eq(dc_trial_create(&layer, &options, 7, &callers[i]), DC_OK);
        dc_plan_destroy(callers[i].plan);
        callers[i].plan = alone.plan;
    }
    for (int i = 0; i < 2; i++) ck_assert_int_eq(pthread_create(&threads[i], NULL, run_passes, &callers[i]), 0);
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        for (dc_pass pass = 0; pass < DC_PASS_COUNT; pass++)
            ck_assert(same_numbers(&callers[i], &alone, results[pass]));
        callers[i].plan = NULL;
        dc_trial_destroy(&callers[i]);
    }
    dc_trial_destroy(&alone);
}
END_TEST

START_TEST(scratch_does_not_grow_with_the_batch) {
    dc_conv_shape shape = large[_i];
    shape.batch = 100000;
    dc_plan *plan;
    ck_assert_int_eq(dc_plan_create(&shape, &(dc_options){.threads = 2}, &plan), DC_OK);
    for (dc_pass pass = 0; pass < DC_PASS_COUNT; pass++) ck_assert_uint_lt(dc_plan_scratch_bytes(plan, pass), 64 << 20);
    dc_plan_destroy(plan);
}
END_TEST

static dc_status status_of(dc_conv_shape shape, dc_options options) {
    dc_plan *plan;
    dc_status status = dc_plan_create(&shape, &options, &plan);
    ck_assert((plan != NULL) == (status == DC_OK));
    dc_plan_destroy(plan);
    return status;
}

START_TEST(bad_shapes_are_refused) {
    const dc_conv_shape good = {1, 4, 8, 8, 4, 1, 5, 5, 1, 1, 0, 0, 1};
    dc_conv_shape s;
    dc_options none = {0};
    ck_assert_int_eq(status_of(good, none), DC_OK);
    ck_assert_int_eq(status_of((s = good, s.groups = 3, s), none), DC_INVALID);
    ck_assert_int_eq(status_of((s = good, s.dilation = 2, s), none), DC_INVALID);
    ck_assert_int_eq(status_of((s = good, s.padding_x = -1, s), none), DC_INVALID);
    ck_assert_int_eq(status_of((s = good, s.batch = 0, s), none), DC_INVALID);
    ck_assert_int_eq(status_of((s = good, s.width = s.height = INT_MAX, s), none), DC_UNSUPPORTED);
    ck_assert_int_eq(status_of((s = good, s.padding_y = INT_MAX, s), none), DC_UNSUPPORTED);
    ck_assert_int_eq(status_of(good, (dc_options){.algorithm = DC_ALGORITHM_WINOGRAD}), DC_UNSUPPORTED);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("conv");
    TCase *small = tcase_create("small"), *big = tcase_create("large");
    tcase_add_loop_test(small, worked_example_at_stride_1, 0, DC_ALGORITHM_COUNT);
    tcase_add_loop_test(small, worked_example_at_stride_2, 0, DC_ALGORITHM_COUNT);
    tcase_add_loop_test(small, random_shapes_match_the_twin, 0, DC_ALGORITHM_COUNT);
    tcase_add_test(small, bad_shapes_are_refused);
    int count = sizeof large / sizeof *large;
    tcase_add_loop_test(big, large_shapes_match_the_twin, 0, count);
    tcase_add_loop_test(big, two_callers_of_one_plan_get_the_bits_of_one_alone, 0, count);
    tcase_add_loop_test(big, scratch_does_not_grow_with_the_batch, 0, count);
    suite_add_tcase(suite, small), suite_add_tcase(suite, big);
    return suite;
}
