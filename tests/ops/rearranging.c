/* Operations that pool or move pixels. */
#include "ops/trial.h"

#include <float.h>
#include <stdlib.h>

static double pool_formula(const trial *t, place p) {
    const dc_window *window = &t->layer.window;
    double largest = -FLT_MAX;
    double sum = 0;
    int count = 0;
    for (int i = 0; i < window->size; i++) {
        for (int j = 0; j < window->size; j++) {
            place tap = p;
            tap.y = p.y * window->stride_h - window->padding / 2 + i;
            tap.x = p.x * window->stride_w - window->padding / 2 + j;
            if (!is_inside(t->inputs[0], tap)) continue;
            double x = input_at(t, 0, tap);
            if (x > largest) largest = x;
            sum += x;
            count++;
        }
    }
    return t->layer.type == DC_LAYER_MAXPOOL ? largest : sum / count;
}

static trial pool_trial(dc_layer_type type, dc_shape input, dc_window window) {
    bool fits = window.size <= input.h && window.size <= input.w;
    window.padding = fits && one_in(3) ? random_int(0, window.size - 1) : window.size - 1;
    dc_shape output = {.c = input.c,
                       .h = (input.h + window.padding - window.size) / window.stride_h + 1,
                       .w = (input.w + window.padding - window.size) / window.stride_w + 1};
    return (trial){.layer = {.type = type, .shape = output, .window = window},
                   .inputs = {input},
                   .batch = random_int(1, 2),
                   .formula = pool_formula};
}

START_TEST(maxpool) {
    start_run(_i);
    static const dc_window common[] = {{.size = 2, .stride_h = 2, .stride_w = 2},
                                       {.size = 2, .stride_h = 1, .stride_w = 1},
                                       {.size = 3, .stride_h = 2, .stride_w = 2},
                                       {.size = 5, .stride_h = 1, .stride_w = 1},
                                       {.size = 13, .stride_h = 1, .stride_w = 1}};
    dc_window window = {.size = random_int(1, 15), .stride_h = random_int(1, 3), .stride_w = random_int(1, 3)};
    if (_i % 7 < 5) window = common[_i % 7];
    dc_shape input = random_shape();
    if (window.size > 5) input = (dc_shape){.c = random_int(1, 40), .h = random_int(1, 14), .w = random_int(1, 14)};
    if (_i % 14 == 0) input = (dc_shape){.c = input.c, .h = input.h + input.h % 2, .w = input.w + input.w % 2};
    trial t = pool_trial(DC_LAYER_MAXPOOL, input, window);
    t.ties = one_in(2);
    t.channels_last = true;
    check_trial(&t);

    t.layer.shape.w++;
    ck_assert_ptr_nonnull(refusal_of(&t));
}
END_TEST

START_TEST(local_avgpool) {
    start_run(_i);
    dc_window window = {.size = random_int(1, 4), .stride_h = random_int(1, 3), .stride_w = random_int(1, 3)};
    trial t = pool_trial(DC_LAYER_LOCAL_AVGPOOL, random_shape(), window);
    check_trial(&t);
}
END_TEST

static double depthpool_formula(const trial *t, place p) {
    double largest = -FLT_MAX;
    for (; p.c < t->inputs[0].c; p.c += t->layer.shape.c) largest = fmax(largest, input_at(t, 0, p));
    return largest;
}

START_TEST(maxpool_depth) {
    start_run(_i);
    trial t = {.layer = {.type = DC_LAYER_MAXPOOL, .shape = {.c = _i, .h = 5, .w = 6}, .options.maxpool.depth = true},
               .inputs = {{.c = 7, .h = 5, .w = 6}},
               .batch = 2,
               .formula = depthpool_formula};
    check_trial(&t);
}
END_TEST

static double block_sum(const trial *t, place p, int rows, int columns) {
    double sum = 0;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            sum += input_at(t, 0, (place){.image = p.image, .c = p.c, .y = p.y * rows + i, .x = p.x * columns + j});
    return sum;
}

static double avgpool_formula(const trial *t, place p) {
    return block_sum(t, p, t->inputs[0].h, t->inputs[0].w) / (t->inputs[0].h * t->inputs[0].w);
}

START_TEST(avgpool) {
    start_run(_i);
    dc_shape input = _i < 6 ? (dc_shape){.c = 67, .h = 23, .w = 23} : random_shape();
    trial t = {.layer = {.type = DC_LAYER_AVGPOOL, .shape = {.c = input.c, .h = 1, .w = 1}},
               .inputs = {input},
               .batch = _i < 3 ? 1 : random_int(1, 5),
               .channels_last = true,
               .formula = avgpool_formula};
    check_trial(&t);
}
END_TEST

static double upsample_formula(const trial *t, place p) {
    int stride = t->layer.options.upsample.stride;
    if (stride < 0) return 1.5 * block_sum(t, p, -stride, -stride);
    return 1.5 * input_at(t, 0, (place){.image = p.image, .c = p.c, .y = p.y / stride, .x = p.x / stride});
}

START_TEST(upsample) {
    start_run(_i);
    static const int strides[] = {2, 1, 3, -2, -3};
    int stride = strides[_i % 5];
    dc_shape small = random_shape();
    dc_shape large = {.c = small.c, .h = small.h * abs(stride), .w = small.w * abs(stride)};
    if (stride < 0) large.w += random_int(0, 1);
    trial t = {.layer = {.type = DC_LAYER_UPSAMPLE,
                         .shape = stride > 0 ? large : small,
                         .options.upsample = {.stride = stride, .scale = 1.5F}},
               .inputs = {stride > 0 ? small : large},
               .batch = random_int(1, 2),
               .channels_last = stride > 0,
               .formula = upsample_formula};
    check_trial(&t);
}
END_TEST

static double blur_formula(const trial *t, place p) {
    bool small = t->layer.window.antialiasing == 2;
    double sum = 0;
    for (int i = small ? 0 : -1; i <= 1; i++) {
        for (int j = small ? 0 : -1; j <= 1; j++) {
            double weight = small ? 0.25 : (2 - abs(i)) * (2 - abs(j)) / 16.0;
            sum += weight * input_at(t, 0, (place){.image = p.image, .c = p.c, .y = p.y * 2 + i, .x = p.x * 3 + j});
        }
    }
    return sum;
}

START_TEST(blur) {
    start_run(_i);
    trial t = {.layer = {.type = DC_LAYER_MAXPOOL,
                         .shape = {.c = 5, .h = _i == 2 ? 4 : 5, .w = 4},
                         .window = {.stride_h = 2, .stride_w = 3, .antialiasing = _i}},
               .kind = &dc_blur_op,
               .inputs = {{.c = 5, .h = 9, .w = 11}},
               .batch = 2,
               .formula = blur_formula};
    check_trial(&t);
}
END_TEST

/* A rearrangement's order is checked elsewhere. Here it is read from the forward pass, for the backward one. */
static float *sources_of(trial *t) {
    size_t count = (size_t)t->batch * floats_of(t->inputs[0]);
    float *numbers = random_values(count);
    float *sources = random_values((size_t)t->batch * floats_of(t->layer.shape));
    for (size_t i = 0; i < count; i++) numbers[i] = (float)i;
    run_forward(t, numbers, sources);
    free(numbers);
    return sources;
}

static double moved_formula(const trial *t, place p) {
    const float *sources = t->context;
    double x = t->operands[0][(size_t)sources[index_of(t->layer.shape, p)]];
    return t->layer.type == DC_LAYER_CROP && !t->layer.options.crop.noadjust ? 2 * x - 1 : x;
}

START_TEST(reorg_sends_each_gradient_to_its_source) {
    start_run(_i);
    bool reverse = _i % 2;
    dc_shape wide = {.c = 8, .h = 30, .w = 42};
    dc_shape deep = {.c = 32, .h = 15, .w = 21};
    trial t = {.layer = {.type = _i / 2 ? DC_LAYER_REORG : DC_LAYER_REORG3D,
                         .shape = reverse ? wide : deep,
                         .options.reorg = {.stride = 2, .reverse = reverse}},
               .inputs = {reverse ? deep : wide},
               .batch = 2,
               .formula = moved_formula};
    float *sources = sources_of(&t);
    t.context = sources;
    check_trial(&t);
    free(sources);

    t.inputs[0].w++;
    ck_assert_ptr_nonnull(refusal_of(&t));
}
END_TEST

START_TEST(crop_takes_every_window_in_training) {
    start_run(_i);
    trial t = {.layer = {.type = DC_LAYER_CROP, .shape = {.c = 2, .h = 4, .w = 3}, .options.crop.flip = true},
               .inputs = {{.c = 2, .h = 5, .w = 5}},
               .batch = 2,
               .formula = moved_formula};
    bool seen[2][2][3] = {0}; /* flipped, top, left */
    for (t.data.seed = 0; t.data.seed < 100; t.data.seed++) {
        t.layer.options.crop.noadjust = true;
        float *sources = sources_of(&t);
        bool flipped = sources[1] < sources[0];
        place corner = place_of(t.inputs[0], (size_t)sources[flipped ? 2 : 0]);
        ck_assert(corner.c == 0 && corner.y < 2 && corner.x < 3);
        seen[flipped][corner.y][corner.x] = true;
        size_t wrong = 0;
        for (size_t i = 0; i < 2 * floats_of(t.layer.shape); i++) {
            place p = place_of(t.layer.shape, i);
            p.y += corner.y;
            p.x = corner.x + (flipped ? 2 - p.x : p.x);
            wrong += (size_t)sources[i] != index_of(t.inputs[0], p);
        }
        ck_assert_uint_eq(wrong, 0);
        t.layer.options.crop.noadjust = one_in(2);
        t.context = sources;
        if (t.data.seed < 8) check_trial(&t);
        free(sources);
    }
    for (int i = 0; i < 12; i++) ck_assert(seen[i / 6][i / 3 % 2][i % 3]);
}
END_TEST

void add_rearranging_tests(TCase *tests) {
    tcase_add_loop_test(tests, maxpool, 0, 70);
    tcase_add_loop_test(tests, local_avgpool, 0, 6);
    tcase_add_loop_test(tests, maxpool_depth, 1, 4);
    tcase_add_loop_test(tests, avgpool, 0, 18);
    tcase_add_loop_test(tests, upsample, 0, 15);
    tcase_add_loop_test(tests, blur, 1, 3);
    tcase_add_loop_test(tests, reorg_sends_each_gradient_to_its_source, 0, 4);
    tcase_add_test(tests, crop_takes_every_window_in_training);
}
