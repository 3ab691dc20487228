/* Any schedule that the planner might choose, on any CPU, must give the twin's numbers. So each round draws a shape,
 * and then one of each kind of schedule at random. DARKCONV_TEST_ROUNDS sets how many. */
#include "block/trial.h"
#include "conv/nhwc/costs.h"
#include "conv/reference.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>

/* A method, and whether the schedule goes by columns, shares its source and packs ahead. */
enum { WAYS = 8, KINDS = (DC_DEPTHWISE + 1) * WAYS, SLACK = 2 * DC_LINE_FLOATS };

typedef struct drawing {
    uint64_t *seed;
    dc_nhwc_schedule drawn[KINDS];
    int offered[KINDS];
} drawing;

static int kind_of(dc_nhwc_method method, bool by_columns, bool shares_source, bool packs_ahead) {
    return (int)method * WAYS + 4 * by_columns + 2 * shares_source + packs_ahead;
}

static void draw(void *context, const dc_nhwc_schedule *s, const dc_costs *counts) {
    (void)counts;
    drawing *d = context;
    int kind = kind_of(s->method, s->by_columns, s->shares_source, s->packs_ahead);
    if (dc_random_between(d->seed, 0, d->offered[kind]++) == 0) d->drawn[kind] = *s;
}

static float *not_numbers(ptrdiff_t count) {
    float *data = aligned_alloc(64, (size_t)dc_lined(count + 1) * sizeof *data);
    for (ptrdiff_t i = 0; i < dc_lined(count + 1); i++) data[i] = NAN;
    return data;
}

static double *random_values(uint64_t *seed, ptrdiff_t count) {
    double *values = malloc((size_t)count * sizeof *values);
    for (ptrdiff_t i = 0; i < count; i++) values[i] = (float)(dc_random(seed) - 0.5);
    return values;
}

static float *value_at(const dc_map *m, ptrdiff_t planar_index) {
    if (dc_is_planar(m)) return m->data + planar_index;
    ptrdiff_t area = dc_map_area(m), plane = planar_index / area;
    return m->data + (plane / m->channels * area + planar_index % area) * m->pitch + plane % m->channels;
}

/* A view of a wider map, with NaN everywhere else, and in it too unless `values` are given. */
static dc_map filled_map(dc_map m, bool planar, const double *values) {
    m.pitch = planar ? 0 : dc_padded(m.channels) + DC_CHANNEL_STEP;
    m.data =
        planar ? malloc((size_t)dc_map_values(&m) * sizeof(float)) : not_numbers(dc_map_pixels(&m) * m.pitch + SLACK);
    for (ptrdiff_t i = 0; values && i < dc_map_values(&m); i++) *value_at(&m, i) = (float)values[i];
    return m;
}

static void expect_neighbours_untouched(const dc_map *m) {
    for (ptrdiff_t pixel = 0; pixel < dc_map_pixels(m); pixel++)
        for (ptrdiff_t c = dc_padded(m->channels); c < m->pitch; c++)
            if (!isnan(m->data[pixel * m->pitch + c])) ck_abort_msg("wrote channel %td of %td", c, m->channels);
}

typedef struct layer {
    dc_conv_shape shape;
    dc_nhwc_plan plan;
    double *x, *w, *y;
    double *wanted; /* what the pass makes of the other two */
} layer;

/* The relative L2 error. An accumulating pass adds to the random values of its own tensor. */
static double error_of(const layer *l, dc_pass pass, dc_write mode) {
    const dc_geometry *g = &l->plan.geometry;
    const dc_nhwc_schedule *s = &l->plan.schedules[pass];
    dc_map x = {NULL, g->batch, l->shape.channels, g->y.extent, g->x.extent, 0};
    dc_map y = {NULL, g->batch, l->shape.filters, g->y.cells, g->x.cells, 0};
    dc_nhwc_call call = {
        .plan = &l->plan,
        .pass = pass,
        .x = filled_map(x, l->plan.planar_input, pass == DC_BACKWARD_INPUT && mode == DC_OVERWRITE ? NULL : l->x),
        .y = filled_map(y, false, pass == DC_FORWARD ? NULL : l->y),
        .packed = not_numbers(s->packed),
        .mode = pass == DC_BACKWARD_INPUT ? mode : DC_OVERWRITE,
        .scratch = not_numbers(s->scratch),
        .own_scratch = not_numbers(s->workers * dc_lined(s->own_scratch)),
        .own_pitch = dc_lined(s->own_scratch)};
    dc_map w = filled_map((dc_map){NULL, 1, 1, 1, dc_weight_floats(g), 0}, true, l->w);
    call.weights = w.data;
    if (pass == DC_FORWARD) dc_nhwc()->pack(&call);
    dc_nhwc()->run(&call);

    const dc_map *result = pass == DC_FORWARD ? &call.y : pass == DC_BACKWARD_INPUT ? &call.x : &w;
    const double *before = mode == DC_OVERWRITE ? NULL : pass == DC_BACKWARD_INPUT ? l->x : l->w;
    double squares = 0, errors = 0;
    for (ptrdiff_t i = 0; i < dc_map_values(result); i++) {
        double wanted = l->wanted[i] + (before ? before[i] : 0);
        squares += wanted * wanted;
        errors += pow(*value_at(result, i) - wanted, 2);
    }
    if (!dc_is_planar(result)) expect_neighbours_untouched(result);
    float *buffers[] = {call.x.data, call.y.data, w.data, call.packed, call.scratch, call.own_scratch};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) free(buffers[i]);
    return errors == 0 ? 0 : sqrt(errors / squares);
}

static dc_conv_shape random_shape(uint64_t *seed, int round) {
    static const dc_algorithm algorithms[] = {DC_ALGORITHM_GEMM, DC_ALGORITHM_WINOGRAD, DC_ALGORITHM_DIRECT};
    dc_conv_shape s = dc_random_shape(seed, algorithms[round % 3]);
    if (round % 6 == 2) { /* depthwise, in blocks */
        s.channels = s.filters = s.groups;
        s.size_y = s.size_x = 3 + 2 * dc_random_between(seed, 0, 1);
        s.stride_y = s.stride_x = dc_random_between(seed, 1, 2);
        s.padding_y = s.padding_x = s.size_x / 2;
        s.dilation = 1;
    } else if (round % 6 == 3) {
        s.size_y = s.size_x = s.stride_y = s.stride_x = 1;
        s.padding_y = s.padding_x = 0;
    } else if (round % 12 == 4) { /* groups that fill vectors, alone or merged */
        s.groups = 4;
        s.channels = s.filters = s.groups * (4 << dc_random_between(seed, 0, 2));
    } else if (round % 12 == 6) { /* an image */
        s.groups = 1;
        s.channels = dc_random_between(seed, 1, 4);
    }
    return s;
}

static void check_pass(layer *l, dc_pass pass, uint64_t *seed, int round, int tried[KINDS]) {
    const dc_geometry *g = &l->plan.geometry;
    ptrdiff_t count = pass == DC_FORWARD          ? dc_output_floats(g)
                      : pass == DC_BACKWARD_INPUT ? dc_input_floats(g)
                                                  : dc_weight_floats(g);
    l->wanted = malloc((size_t)count * sizeof *l->wanted);
    dc_reference_conv(&l->shape, pass, pass == DC_BACKWARD_INPUT ? l->wanted : l->x,
                      pass == DC_BACKWARD_WEIGHTS ? l->wanted : l->w, pass == DC_FORWARD ? l->wanted : l->y);
    dc_target_cpu target = dc_target_for(dc_this_cpu(), dc_nhwc(), l->plan.threads);
    if (round % 2) target.l2 = 1024; /* so that blocks are prefetched */
    drawing d = {.seed = seed};
    dc_each_schedule(&l->plan, pass, &target, draw, &d);
    for (int kind = 0; kind < KINDS; kind++) {
        if (!d.offered[kind]) continue;
        tried[kind]++;
        dc_use_schedule(&l->plan, pass, &target, &d.drawn[kind]);
        bool adds = pass == DC_BACKWARD_WEIGHTS || (pass == DC_BACKWARD_INPUT && dc_random(seed) < 0.5);
        double error = error_of(l, pass, adds ? DC_ACCUMULATE : DC_OVERWRITE);
        ck_assert_msg(error < DC_TOLERANCE, "round %d, pass %d, kind %d: error %g", round, pass, kind, error);
    }
    free(l->wanted);
}

START_TEST(every_kind_of_schedule_matches_the_twin) {
    const char *setting = getenv("DARKCONV_TEST_ROUNDS");
    int rounds = setting ? (int)strtol(setting, NULL, 10) : 72, tried[KINDS] = {0};
    dc_pass pass = (dc_pass)_i;
    for (int round = 0; round < rounds; round++) {
        uint64_t seed = (uint64_t)round * DC_PASS_COUNT + pass;
        layer l = {.shape = random_shape(&seed, round), .plan.threads = dc_random_between(&seed, 1, 5)};
        ck_assert_int_eq(dc_geometry_of(&l.shape, &l.plan.geometry), DC_OK);
        l.plan.planar_input = round % 12 == 6 && pass != DC_BACKWARD_INPUT;
        l.x = random_values(&seed, dc_input_floats(&l.plan.geometry));
        l.w = random_values(&seed, dc_weight_floats(&l.plan.geometry));
        l.y = random_values(&seed, dc_output_floats(&l.plan.geometry));
        check_pass(&l, pass, &seed, round, tried);
        free(l.x);
        free(l.w);
        free(l.y);
    }
    bool packs = pass != DC_BACKWARD_WEIGHTS;
    ck_assert_int_gt(tried[kind_of(DC_DEPTHWISE, false, false, packs)], 0);
    ck_assert_int_gt(tried[kind_of(DC_WINOGRAD, true, packs, false)], 0);
    ck_assert_int_eq(tried[kind_of(DC_PLANAR, false, false, packs)] > 0, pass != DC_BACKWARD_INPUT);
    for (int by_columns = 0; by_columns < 2; by_columns++) {
        ck_assert_int_gt(tried[kind_of(DC_POINTWISE, by_columns, false, packs)], 0);
        ck_assert_int_gt(tried[kind_of(DC_GATHERED, by_columns, false, false)], 0);
        ck_assert_int_gt(tried[kind_of(DC_WINOGRAD, by_columns, false, packs)], 0);
    }
}
END_TEST

START_TEST(checksum_sees_any_rewriting) {
    enum { COUNT = 1003 };
    static float values[COUNT];
    for (int i = 0; i < COUNT; i++) values[i] = (float)(i % 7) + 1;
    uint64_t before = dc_nhwc()->checksum(values, COUNT);
    for (int i = 0; i < COUNT; i++) {
        float kept = values[i];
        values[i] = nextafterf(kept, 0);
        ck_assert_uint_ne(dc_nhwc()->checksum(values, COUNT), before);
        values[i] = kept;
    }
    ck_assert_uint_eq(dc_nhwc()->checksum(values, COUNT), before);
    for (int i = 0; i < COUNT; i++) { /* changes of sign cancel in a plain sum */
        values[i] = -values[i];
        ck_assert_uint_ne(dc_nhwc()->checksum(values, COUNT), before);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("channels-last convolution");
    TCase *cases = tcase_create("schedules");
    tcase_set_timeout(cases, 600);
    tcase_add_loop_test(cases, every_kind_of_schedule_matches_the_twin, 0, DC_PASS_COUNT);
    tcase_add_test(cases, checksum_sees_any_rewriting);
    suite_add_tcase(suite, cases);
    return suite;
}
