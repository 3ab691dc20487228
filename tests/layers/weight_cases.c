#include "layers/cases.h"
#include "layers/local.h"
#include "layers/matrix.h"

/* A layer in which each output is a bias plus a sum of weights times inputs. */
typedef struct linear {
    float *x, *w, *biases, *dy;
    written y, dx, dw, dbiases;
} linear;

static linear linear_of(size_t images, size_t inputs, size_t outputs, size_t weights, dc_write dx_mode) {
    linear l = {random_values(images * inputs),
                random_values(weights),
                random_values(outputs),
                random_values(images * outputs),
                written_in(DC_OVERWRITE, images * outputs),
                written_in(dx_mode, images * inputs),
                written_in(DC_ACCUMULATE, weights),
                written_in(DC_ACCUMULATE, outputs)};
    for (size_t image = 0, i = 0; image < images; image++)
        for (size_t o = 0; o < outputs; o++, i++) l.y.expected[i] = l.biases[o], l.dbiases.expected[o] += l.dy[i];
    return l;
}

static void expect_term(const linear *l, size_t output, size_t weight, size_t input) {
    l->y.expected[output] += l->w[weight] * l->x[input];
    l->dx.expected[input] += l->w[weight] * l->dy[output];
    l->dw.expected[weight] += l->x[input] * l->dy[output];
}

static void assert_linear(linear l) {
    assert_written(l.y, 1e-5);
    assert_written(l.dx, 1e-5);
    assert_written(l.dw, 1e-5);
    assert_written(l.dbiases, 1e-5);
    free(l.x), free(l.w), free(l.biases), free(l.dy);
}

START_TEST(connected) {
    start_run(_i);
    dc_dense s = {.images = one_in(3) ? 1 : (size_t)random_int(2, 20)};
    s.inputs = (size_t)random_int(1, 2500), s.outputs = (size_t)random_int(5, 40);
    linear l = linear_of(s.images, s.inputs, s.outputs, s.outputs * s.inputs, _i % 2 ? DC_OVERWRITE : DC_ACCUMULATE);
    for (size_t image = 0; image < s.images; image++)
        for (size_t w = 0; w < l.dw.count; w++)
            expect_term(&l, image * s.outputs + w / s.inputs, w, image * s.inputs + w % s.inputs);
    dc_dense_forward(s, l.x, l.w, l.biases, l.y.actual);
    dc_dense_backward_input(s, l.dy, l.w, l.dx.actual, l.dx.mode);
    dc_dense_backward_weights(s, l.x, l.dy, l.dw.actual, l.dbiases.actual);
    assert_linear(l);
}
END_TEST

START_TEST(locally_connected) {
    start_run(_i);
    dc_local s = {.images = 2, .channels = random_int(1, 300), .height = 6, .width = 5, .filters = 3};
    s.size = random_int(1, 4), s.stride = random_int(1, 2), s.padding = one_in(2) ? s.size / 2 : 0;
    s.out_height = (s.height + 2 * s.padding - s.size) / s.stride + 1;
    s.out_width = (s.width + 2 * s.padding - s.size) / s.stride + 1;
    int pixels = s.out_height * s.out_width, taps = s.size * s.size, per_output = s.channels * taps;
    size_t inputs = (size_t)s.channels * s.height * s.width, outputs = (size_t)s.filters * pixels;
    linear l = linear_of(2, inputs, outputs, outputs * per_output, DC_ACCUMULATE);
    for (int w = 0; w < (int)l.dw.count; w++) {
        int pixel = w / per_output / s.filters, filter = w / per_output % s.filters, channel = w % per_output / taps;
        int y = pixel / s.out_width * s.stride - s.padding + w % taps / s.size;
        int x = pixel % s.out_width * s.stride - s.padding + w % s.size;
        for (int image = 0; image < 2 && y >= 0 && y < s.height && x >= 0 && x < s.width; image++)
            expect_term(&l, image * outputs + filter * pixels + pixel, w,
                        image * inputs + (channel * s.height + y) * s.width + x);
    }
    dc_local_forward(&s, l.x, l.w, l.biases, l.y.actual);
    dc_local_backward(&s, l.x, l.w, l.dy, l.dx.actual, l.dw.actual, l.dbiases.actual);
    assert_linear(l);
}
END_TEST

void add_weight_cases(TCase *tests) {
    tcase_add_loop_test(tests, connected, 0, 24);
    tcase_add_loop_test(tests, locally_connected, 0, 18);
}
