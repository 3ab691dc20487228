/* The CUDA layer against the double-precision twin, on seeded random shapes of every route. */
#include "cuda/block.h"
#include "base/random.h"
#include "block/reference.h"
#include "cuda/device.h"
#include "support/shapes.h"

#include <math.h>
#include <stdlib.h>

/* TF32 keeps 10 bits of each factor and bf16 keeps 7. Next to a kink that rounding decides which slope applies, so
 * outputs within the margin of one get no gradient. */
static const struct {
    double tolerance, margin;
} limits[] = {[DC_CUDA_TF32] = {2e-3, 0.01}, [DC_CUDA_BF16] = {1.6e-2, 0.05}};

typedef struct pair {
    double *twin;
    float *device;
    size_t count;
} pair;

typedef struct subject {
    dc_cuda *cuda;
    dc_cuda_layer layer;
    dc_reference_block twin;
    pair tensors[DC_TENSOR_COUNT];
    char name[200];
} subject;

static void upload(const pair *p, const float *values) { push(p->device, values, p->count); }

static void fill(const pair *p, float value) {
    float *values = uniform_array(p->count, 0, 1);
    for (size_t i = 0; i < p->count; i++) values[i] = value;
    upload(p, values);
    free(values);
}

static void create(subject *s, const dc_trial *trial, dc_cuda_precision precision, bool keeps_input) {
    static cudaStream_t stream;
    if (!stream) ck_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    pair *t = s->tensors;
    for (int i = 0; i < DC_TENSOR_COUNT; i++) {
        t[i] = (pair){malloc(trial->count[i] * sizeof(double)), NULL, trial->count[i]};
        ck_cuda(cudaMalloc((void **)&t[i].device, t[i].count * sizeof(float)));
        for (size_t j = 0; j < t[i].count; j++) t[i].twin[j] = trial->data[i][j];
        upload(&t[i], trial->data[i]);
    }
    bool norm = trial->block.scales;
    s->cuda = dc_cuda_context(stream);
    s->layer = (dc_cuda_layer){*dc_plan_shape(trial->plan),
                               precision,
                               {trial->block.activation, t[DC_T_WEIGHTS].device, t[DC_T_BIASES].device,
                                norm ? t[DC_T_SCALES].device : NULL, t[DC_T_ROLLING_MEAN].device,
                                t[DC_T_ROLLING_VARIANCE].device, 0.25F, 0},
                               keeps_input,
                               NULL,
                               NULL};
    size_t saved_bytes = dc_cuda_saved_bytes(s->cuda, &s->layer);
    ck_cuda(cudaMalloc(&s->layer.saved, saved_bytes));
    ck_cuda(cudaMemset(s->layer.saved, 0xff, saved_bytes)); /* NaNs */
    s->twin =
        (dc_reference_block){s->layer.shape,       trial->block.activation, t[DC_T_X].twin,
                             t[DC_T_WEIGHTS].twin, t[DC_T_BIASES].twin,     norm ? t[DC_T_SCALES].twin : NULL,
                             t[DC_T_Z].twin,       t[DC_T_MEAN].twin,       t[DC_T_VARIANCE].twin,
                             t[DC_T_Y].twin,       t[DC_T_DY].twin,         malloc(t[DC_T_Z].count * sizeof(double)),
                             t[DC_T_DX].twin,      t[DC_T_DWEIGHTS].twin,   t[DC_T_DBIASES].twin,
                             t[DC_T_DSCALES].twin};
    snprintf(s->name, sizeof s->name, "%s, %s%s, %s", precision == DC_CUDA_BF16 ? "bf16" : "TF32",
             dc_activation_name(trial->block.activation), norm ? ", batch norm" : "",
             strstr(describe(trial->plan), "threads, ") + strlen("threads, "));
}

static void destroy(subject *s) {
    for (int i = 0; i < DC_TENSOR_COUNT; i++) {
        free(s->tensors[i].twin);
        ck_cuda(cudaFree(s->tensors[i].device));
    }
    ck_cuda(cudaFree(s->layer.saved));
    free(s->twin.dz);
}

static void require(const subject *s, dc_status status) {
    ck_assert_msg(status == DC_OK, "%s: %s", s->name, dc_cuda_failure(s->cuda));
}

/* The device holds `start` + `expected`. A few values can cancel by chance, so the norm counts as at least `least`. */
static void expect(const subject *s, const char *what, dc_trial_tensor tensor, const double *expected, double start,
                   double least) {
    const pair *p = &s->tensors[tensor];
    float *actual = pull(p->device, p->count);
    double error = 0, size = 0;
    for (size_t i = 0; i < p->count; i++) error += pow(actual[i] - start - expected[i], 2), size += pow(expected[i], 2);
    error = sqrt(error) / fmax(sqrt(size), least);
    ck_assert_msg(error <= limits[s->layer.precision].tolerance, "%s: %s is off by %g", s->name, what, error);
    free(actual);
}

static size_t filter_at(const subject *s, size_t index) {
    const dc_conv_shape *shape = &s->layer.shape;
    return index / (s->tensors[DC_T_Y].count / shape->batch / shape->filters) % shape->filters;
}

static void check_inference(const subject *s) {
    const pair *t = s->tensors;
    dc_reference_block rolling = s->twin;
    rolling.mean = t[DC_T_ROLLING_MEAN].twin, rolling.variance = t[DC_T_ROLLING_VARIANCE].twin;
    for (size_t i = 0; i < t[DC_T_Y].count; i++)
        rolling.dz[i] = dc_reference_activation(rolling.activation,
                                                dc_reference_preactivation(&rolling, filter_at(s, i), rolling.z[i]));
    fill(&t[DC_T_Y], NAN);
    require(s, dc_cuda_infer(s->cuda, &s->layer, t[DC_T_X].device, t[DC_T_Y].device));
    expect(s, "inference", DC_T_Y, rolling.dz, 0, 1);
}

static void prepare_gradients(const subject *s, const dc_trial *trial) {
    const dc_reference_block *r = &s->twin;
    double margin = limits[s->layer.precision].margin;
    for (size_t i = 0; i < trial->count[DC_T_DY]; i++) {
        double u = dc_reference_preactivation(r, filter_at(s, i), r->z[i]);
        double bend = dc_reference_slope(r->activation, u + margin) - dc_reference_slope(r->activation, u - margin);
        if (fabs(bend) > 2.2 * margin) r->dy[i] = trial->data[DC_T_DY][i] = 0;
    }
    upload(&s->tensors[DC_T_DY], trial->data[DC_T_DY]);
    dc_reference_block_backward(r);
}

static void check_rolling_statistics(const subject *s) {
    const pair *t = s->tensors;
    size_t filters = t[DC_T_MEAN].count;
    double rate = s->layer.block.rolling_rate, count = (double)t[DC_T_Z].count / (double)filters;
    double *mean = t[DC_T_ROLLING_MEAN].twin, *variance = t[DC_T_ROLLING_VARIANCE].twin;
    for (size_t f = 0; f < filters; f++) {
        mean[f] += rate * (s->twin.mean[f] - mean[f]);
        variance[f] += rate * (s->twin.variance[f] * count / (count - 1) - variance[f]);
    }
    expect(s, "the rolling mean", DC_T_ROLLING_MEAN, mean, 0, 1);
    expect(s, "the rolling variance", DC_T_ROLLING_VARIANCE, variance, 0, 1);
}

static void check_training(const subject *s, dc_write dx_mode) {
    const pair *t = s->tensors;
    const float start = 0.25F;
    fill(&t[DC_T_Y], NAN), fill(&t[DC_T_DX], dx_mode == DC_OVERWRITE ? NAN : start);
    for (dc_trial_tensor i = DC_T_DWEIGHTS; i <= DC_T_DSCALES; i++) fill(&t[i], start);
    dc_block_gradients gradients = {t[DC_T_DWEIGHTS].device, t[DC_T_DBIASES].device, t[DC_T_DSCALES].device};
    require(s, dc_cuda_forward(s->cuda, &s->layer, t[DC_T_X].device, t[DC_T_Y].device));
    require(s, dc_cuda_backward(s->cuda, &s->layer, t[DC_T_X].device, t[DC_T_DY].device, &gradients, t[DC_T_DX].device,
                                dx_mode));
    double one_sum = sqrt((double)t[DC_T_DY].count / s->layer.shape.filters / 3);
    expect(s, "y", DC_T_Y, s->twin.y, 0, 1);
    expect(s, "dx", DC_T_DX, s->twin.dx, dx_mode == DC_OVERWRITE ? 0 : start, 1);
    expect(s, "dw", DC_T_DWEIGHTS, s->twin.dweights, start, one_sum);
    expect(s, "dbiases", DC_T_DBIASES, s->twin.dbiases, start, one_sum);
    if (!s->twin.scales) return;
    expect(s, "dscales", DC_T_DSCALES, s->twin.dscales, start, one_sum);
    check_rolling_statistics(s);
}

/* The third run of a pass records it, and the fourth replays it. */
static void check(dc_conv_shape shape, int number, int runs, uint64_t *state) {
    size_t values = (size_t)shape.batch * dc_conv_out_height(&shape) * dc_conv_out_width(&shape);
    /* Normalising a handful of values magnifies their rounding without bound, and it cancels a lone weight, whose
     * gradient is then nothing but rounding. */
    bool normalisable = values >= 32 && shape.channels / shape.groups * shape.size_y * shape.size_x > 1;
    dc_trial_layer layer = {shape, number / 2 % DC_ACTIVATION_COUNT, normalisable && dc_random_between(state, 0, 2)};
    dc_trial trial;
    ck_assert_int_eq(dc_trial_create(&layer, NULL, number, &trial), DC_OK);
    subject s;
    create(&s, &trial, number % 2 ? DC_CUDA_BF16 : DC_CUDA_TF32, dc_random_between(state, 0, 1));
    dc_reference_block_forward(&s.twin);
    prepare_gradients(&s, &trial);
    dc_write dx_mode = dc_random_between(state, 0, 1) ? DC_OVERWRITE : DC_ACCUMULATE;
    if (dx_mode == DC_OVERWRITE && dc_random_between(state, 0, 2)) s.layer.idle = s.tensors[DC_T_DX].device;
    for (int run = 0; run < runs; run++) check_inference(&s), check_training(&s, dx_mode);
    destroy(&s);
    dc_trial_destroy(&trial);
}

enum { CASES = 2 * DC_ACTIVATION_COUNT };

static int runs_for(int number) { return number % 5 ? 1 : 4; }

START_TEST(any_shape) {
    uint64_t state = 1;
    for (int i = 0; i < CASES; i++)
        check(dc_random_shape(&state, i % 3 ? DC_ALGORITHM_GEMM : DC_ALGORITHM_DIRECT), i, runs_for(i), &state);
}
END_TEST

START_TEST(depthwise) {
    uint64_t state = 2;
    for (int i = 0; i < CASES; i++) {
        int channels = dc_random_between(&state, 2, 40), size = dc_random_between(&state, 0, 1) ? 3 : 5,
            stride = dc_random_between(&state, 1, 2);
        check((dc_conv_shape){dc_random_between(&state, 1, 4), channels, dc_random_between(&state, 1, 40),
                              dc_random_between(&state, 1, 70), channels, channels, size, size, stride, stride,
                              size / 2, size / 2, 1},
              i, runs_for(i), &state);
    }
}
END_TEST

START_TEST(pointwise) {
    uint64_t state = 3;
    for (int i = 0; i < CASES; i++) {
        int few = dc_random_between(&state, 1, 70), many = dc_random_between(&state, 1, i % 3 ? 140 : 700);
        bool widens = dc_random_between(&state, 0, 1);
        check((dc_conv_shape){dc_random_between(&state, 1, 3), widens ? few : many, 2 * dc_random_between(&state, 1, 9),
                              2 * dc_random_between(&state, 1, 9), widens ? many : few, 1, 1, 1, 1, 1, 0, 0, 1},
              i, runs_for(i), &state);
    }
}
END_TEST

START_TEST(stem) {
    uint64_t state = 5;
    for (int i = 0; i < CASES; i++) {
        int stride = dc_random_between(&state, 1, 3), padding = dc_random_between(&state, 0, 2);
        int width = (4 * dc_random_between(&state, 1, 12) - 1) * stride + 3 - 2 * padding +
                    dc_random_between(&state, 0, stride - 1);
        check((dc_conv_shape){dc_random_between(&state, 1, 3), dc_random_between(&state, 1, 3),
                              dc_random_between(&state, 3, 30), width, dc_random_between(&state, 1, 80), 1, 3, 3,
                              stride, stride, padding, padding, 1},
              i, runs_for(i), &state);
    }
}
END_TEST

/* Large enough that kernels loop and many blocks share a sum, or that the batch is cut into slices;
 * groups that tensor cores take; a 1x1 map. */
START_TEST(chosen_shapes) {
    static const dc_conv_shape shapes[] = {
        {4, 3, 300, 280, 8, 1, 3, 3, 1, 1, 1, 1, 1},   {3, 6, 400, 420, 10, 1, 1, 1, 1, 1, 0, 0, 1},
        {3, 8, 410, 400, 8, 8, 3, 3, 1, 1, 1, 1, 1},   {2, 64, 13, 13, 96, 8, 3, 3, 1, 1, 1, 1, 1},
        {2, 128, 13, 13, 255, 1, 1, 1, 1, 1, 0, 0, 1}, {16, 96, 1, 1, 24, 1, 1, 1, 1, 1, 0, 0, 1},
        {2, 16, 20, 20, 16, 16, 7, 7, 1, 1, 3, 3, 1},  {4, 9, 700, 700, 2, 1, 2, 2, 4, 4, 0, 0, 1},
        {4, 16, 600, 600, 2, 1, 2, 2, 4, 4, 0, 0, 1},  {2, 32, 30, 30, 64, 1, 3, 3, 2, 2, 1, 1, 1},
        {2, 256, 12, 12, 256, 1, 1, 1, 1, 1, 0, 0, 1},
    };
    uint64_t state = 4;
    for (int i = 0; i < 2 * (int)(sizeof shapes / sizeof *shapes); i++) check(shapes[i / 2], i, i % 3 ? 1 : 4, &state);
}
END_TEST

START_TEST(failures_are_reported_and_pass) {
    dc_cuda *cuda = dc_cuda_context(cudaStreamPerThread);
    dc_cuda_layer layer = {.shape = {1, 4, 2, 2, 4, 1, 3, 3, 1, 1, 0, 0, 1}};
    ck_assert_int_eq(dc_cuda_infer(cuda, &layer, NULL, NULL), DC_INVALID);
    ck_assert_ptr_null(dc_cuda_scratch(cuda, (size_t)1 << 46));
    ck_assert_str_eq(dc_cuda_failure(cuda), cudaGetErrorString(cudaErrorMemoryAllocation));
    ck_assert_ptr_nonnull(dc_cuda_scratch(cuda, 1024));
}
END_TEST

START_TEST(a_long_upload_arrives_whole) {
    size_t count = 20000003;
    float *host = uniform_array(count, -1, 1), *device = NULL;
    ck_cuda(cudaMalloc((void **)&device, count * sizeof *host));
    ck_assert_int_eq(dc_cuda_upload(dc_cuda_context(cudaStreamLegacy), device, host, count * sizeof *host), DC_OK);
    float *back = pull(device, count);
    ck_assert_int_eq(memcmp((void *)back, (void *)host, count * sizeof *host), 0);
    ck_cuda(cudaFree(device));
    free(host), free(back);
}
END_TEST

Suite *test_suite(void) {
    require_gpu();
    Suite *suite = suite_create("cuda");
    const TTest *tests[] = {any_shape,
                            depthwise,
                            pointwise,
                            stem,
                            chosen_shapes,
                            failures_are_reported_and_pass,
                            a_long_upload_arrives_whole};
    for (size_t i = 0; i < sizeof tests / sizeof(void *); i++) {
        TCase *group = tcase_create(tests[i]->name);
        tcase_add_test(group, tests[i]);
        suite_add_tcase(suite, group);
    }
    return suite;
}
