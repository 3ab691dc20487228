#include "layers/cases.h"
#include "layers/pool.h"

#include <float.h>

static dc_pool random_pool(void) {
    dc_pool pool = {.planes = (size_t)random_int(1, 12), .height = random_int(1, 70), .width = random_int(1, 70)};
    if (one_in(3)) {
        pool.size = pool.stride_y = pool.stride_x = 2;
        if (!one_in(3)) pool.height += pool.height % 2, pool.width += pool.width % 2;
    } else {
        pool.size = random_int(1, 13), pool.stride_y = random_int(1, 3), pool.stride_x = random_int(1, 3);
    }
    bool fits = pool.size <= pool.height && pool.size <= pool.width;
    pool.padding = fits && one_in(2) ? random_int(0, pool.size) : pool.size - 1;
    return pool;
}

/* Lists the inputs in an output's window, in reading order. */
static int window_of(const dc_pool *p, size_t output, size_t *inputs) {
    int width = dc_pool_out_width(p), height = dc_pool_out_height(p), count = 0;
    int top = (int)(output / width % height) * p->stride_y - p->padding / 2;
    int left = (int)(output % width) * p->stride_x - p->padding / 2;
    for (int y = top; y < top + p->size; y++)
        for (int x = left; x < left + p->size; x++)
            if (y >= 0 && y < p->height && x >= 0 && x < p->width)
                inputs[count++] = (output / width / height * p->height + y) * p->width + x;
    return count;
}

/* Few distinct values, so that there are many ties, and a NaN, which never wins. */
static float *coarse_values(size_t count) {
    float *x = random_values(count);
    for (size_t i = 0; i < count; i++) x[i] = roundf(x[i] * 6) - 3;
    x[count / 2] = NAN;
    return x;
}

static void plain_max(const float *x, const size_t *inputs, int count, float *y, float dy, float *dx) {
    const size_t *winner = NULL;
    *y = -FLT_MAX;
    for (const size_t *at = inputs; at < inputs + count; at++)
        if (x[*at] > *y) *y = x[*at], winner = at;
    if (winner) dx[*winner] += dy;
}

START_TEST(maxpool) {
    start_run(_i);
    dc_pool pool = random_pool();
    size_t inputs = pool.planes * pool.height * pool.width, window[13 * 13];
    size_t outputs = pool.planes * dc_pool_out_height(&pool) * dc_pool_out_width(&pool);
    float *x = coarse_values(inputs), *dy = random_values(outputs), *winners = random_values(outputs);
    written y = written_in(DC_OVERWRITE, outputs), dx = written_either_way(inputs);
    for (size_t i = 0; i < outputs; i++)
        plain_max(x, window, window_of(&pool, i, window), &y.expected[i], dy[i], dx.expected);
    dc_maxpool_forward(&pool, x, y.actual, NULL);
    ck_assert_double_eq(relative_error(y.actual, y.expected, outputs), 0);
    random_fill(y.actual, outputs, 0, 1);
    dc_maxpool_forward(&pool, x, y.actual, winners);
    dc_maxpool_backward(&pool, dy, winners, dx.actual, dx.mode);
    assert_written(y, 0);
    assert_written(dx, 1e-6);
    free(x), free(dy), free(winners);
}
END_TEST

START_TEST(depthpool) {
    start_run(_i);
    dc_depth_pool pool = {.images = 2, .channels = (size_t)random_int(4, 9), .pixels = (size_t)random_int(1, 5000)};
    pool.out_channels = (size_t)random_int(1, 4);
    size_t inputs = 2 * pool.channels * pool.pixels, outputs = 2 * pool.out_channels * pool.pixels, window[9];
    float *x = coarse_values(inputs), *dy = random_values(outputs), *winners = random_values(outputs);
    written y = written_in(DC_OVERWRITE, outputs), dx = written_either_way(inputs);
    for (size_t i = 0; i < outputs; i++) {
        int count = 0;
        for (size_t c = i / pool.pixels % pool.out_channels; c < pool.channels; c += pool.out_channels)
            window[count++] = (i / (outputs / 2) * pool.channels + c) * pool.pixels + i % pool.pixels;
        plain_max(x, window, count, &y.expected[i], dy[i], dx.expected);
    }
    dc_depthpool_forward(&pool, x, y.actual, winners);
    dc_depthpool_backward(&pool, dy, winners, dx.actual, dx.mode);
    assert_written(y, 0);
    assert_written(dx, 1e-6);
    free(x), free(dy), free(winners);
}
END_TEST

START_TEST(meanpool) {
    start_run(_i);
    dc_pool pool = random_pool();
    size_t inputs = pool.planes * pool.height * pool.width, window[13 * 13];
    size_t outputs = pool.planes * dc_pool_out_height(&pool) * dc_pool_out_width(&pool);
    float *x = random_values(inputs), *dy = random_values(outputs);
    written y = written_in(DC_OVERWRITE, outputs), dx = written_either_way(inputs);
    for (size_t i = 0; i < outputs; i++)
        for (int count = window_of(&pool, i, window), k = 0; k < count; k++)
            y.expected[i] += x[window[k]] / (float)count, dx.expected[window[k]] += dy[i] / (float)count;
    dc_meanpool_forward(&pool, x, y.actual);
    dc_meanpool_backward(&pool, dy, dx.actual, dx.mode);
    assert_written(y, 1e-5);
    assert_written(dx, 1e-5);
    free(x), free(dy);
}
END_TEST

START_TEST(avgpool) {
    start_run(_i);
    size_t planes = (size_t)random_int(20, 200), pixels = (size_t)random_int(1, 500);
    float *x = random_values(planes * pixels), *dy = random_values(planes);
    written y = written_in(DC_OVERWRITE, planes), dx = written_either_way(planes * pixels);
    for (size_t i = 0; i < dx.count; i++)
        y.expected[i / pixels] += x[i] / (float)pixels, dx.expected[i] += dy[i / pixels] / (float)pixels;
    dc_avgpool_forward(planes, pixels, x, y.actual);
    dc_avgpool_backward(planes, pixels, dy, dx.actual, dx.mode);
    assert_written(y, 1e-5);
    assert_written(dx, 1e-6);
    free(x), free(dy);
}
END_TEST

START_TEST(resampling) {
    start_run(_i);
    dc_resampling s = {.planes = (size_t)random_int(1, 20), .stride = one_in(2) ? 2 : (size_t)random_int(1, 4), -1.5F};
    size_t height = (size_t)random_int(1, 40), width = (size_t)random_int(1, 40), spare = one_in(3) ? s.stride - 1 : 0;
    s.height = height * s.stride + spare, s.width = width * s.stride + spare;
    written large = written_either_way(s.planes * s.height * s.width),
            small = written_either_way(s.planes * height * width);
    float *from_large = random_values(large.count), *from_small = random_values(small.count);
    for (size_t i = 0; i < large.count; i++) {
        size_t y = i / s.width % s.height / s.stride, x = i % s.width / s.stride;
        size_t j = (i / s.width / s.height * height + y) * width + x;
        if (y < height && x < width)
            large.expected[i] += s.factor * from_small[j], small.expected[j] += s.factor * from_large[i];
    }
    dc_spread(&s, from_small, large.actual, large.mode);
    dc_gather(&s, from_large, small.actual, small.mode);
    assert_written(large, 1e-6);
    assert_written(small, 1e-6);
    free(from_large), free(from_small);
}
END_TEST

void add_pool_cases(TCase *tests) {
    tcase_add_loop_test(tests, maxpool, 0, 150);
    tcase_add_loop_test(tests, depthpool, 0, 12);
    tcase_add_loop_test(tests, meanpool, 0, 20);
    tcase_add_loop_test(tests, avgpool, 0, 20);
    tcase_add_loop_test(tests, resampling, 0, 40);
}
