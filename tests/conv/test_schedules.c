/* Which schedule a shape gets depends on the machine. Planning for made-up ones with tiny caches reaches every way of
 * cutting up a pass, with small shapes and on any CPU. */
#include "base/random.h"
#include "block/trial.h"
#include "conv/method.h"
#include "conv/reference.h"
#include "simd/isa.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>

DC_ISA_TABLE(dc_method, dc_gemm);
DC_ISA_TABLE(dc_method, dc_winograd);
DC_ISA_TABLE(dc_method, dc_direct);

enum {
    KEPT_OPERAND = 1 << 0,
    SHARED_OPERAND = 1 << 1,
    SEVERAL_SLABS = 1 << 2,
    SEVERAL_SLICES = 1 << 3,
    SEVERAL_DEPTH_BLOCKS = 1 << 4,
    EVERY_CUT = (1 << 5) - 1,
};

static const struct {
    const char *name;
    const dc_method *const *by_isa;
    int cuts; /* that it must be seen to make */
} methods[] = {
    {"gemm", dc_gemm, EVERY_CUT},
    {"winograd", dc_winograd, EVERY_CUT},
    {"direct", dc_direct, SEVERAL_SLICES},
};

static const dc_machine machines[] = {
    {.threads = 1, .l1 = 1 << 11, .l2 = 1 << 13, .l3 = 1 << 17},
    {.threads = 3, .l1 = 1 << 11, .l2 = 1 << 13, .l3 = 1 << 19},
    {.threads = 16, .l1 = 1 << 11, .l2 = 1 << 14, .l3 = 1 << 21},
};

static const dc_conv_shape shapes[] = {
    {.batch = 2, .channels = 130, .height = 7, .width = 7, .filters = 70, .size_y = 3, .size_x = 3, .padding_y = 1},
    {.batch = 3, .channels = 20, .height = 37, .width = 41, .filters = 40, .size_y = 3, .size_x = 3, .padding_x = 1},
    {.batch = 5, .channels = 3, .height = 61, .width = 59, .filters = 5, .size_y = 3, .size_x = 3},
};

typedef struct tensor {
    size_t count;
    float *values;
    double *twin;
} tensor;

static tensor random_tensor(ptrdiff_t count, uint64_t *state) {
    tensor t = {.count = count, .values = calloc(count, sizeof(float)), .twin = calloc(count, sizeof(double))};
    for (size_t i = 0; i < t.count; i++) {
        t.values[i] = (float)(2 * dc_random(state) - 1);
        t.twin[i] = t.values[i];
    }
    return t;
}

static double relative_error(const tensor *t) {
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < t->count; i++) {
        error += pow(t->values[i] - t->twin[i], 2);
        size += pow(t->twin[i], 2);
    }
    return sqrt(error / size);
}

/* The forward pass sums over the channels, and its slabs cut up the pixels: in Winograd, tiles of at most 6x6. Judging
 * by these lower bounds can miss a cut, but cannot find one that is not there. */
static int cuts_of(const dc_schedule *s, const dc_geometry *g, dc_pass pass, bool tiled) {
    ptrdiff_t side = tiled ? 6 : 1;
    ptrdiff_t cells = g->batch * (g->y.cells / side) * (g->x.cells / side);
    int cuts = s->slices > 1 ? SEVERAL_SLICES : 0;
    if (s->keeping[0] == DC_KEPT || s->keeping[1] == DC_KEPT) cuts |= KEPT_OPERAND;
    if (s->keeping[0] == DC_SHARED || s->keeping[1] == DC_SHARED) cuts |= SHARED_OPERAND;
    if (s->slab < cells) cuts |= SEVERAL_SLABS;
    if (pass == DC_FORWARD && s->block[DC_DEPTH] < g->channels) cuts |= SEVERAL_DEPTH_BLOCKS;
    return cuts;
}

/* Checks one pass on each machine, and returns the cuts that were made. */
static int check_pass(int method, dc_conv_shape shape, dc_pass pass) {
    const dc_method *m = methods[method].by_isa[dc_isa_default()];
    dc_geometry g;
    ck_assert_int_eq(dc_geometry_of(&shape, &g), DC_OK);
    uint64_t state = 1;
    tensor x = random_tensor(dc_input_floats(&g), &state);
    tensor w = random_tensor(dc_weight_floats(&g), &state);
    tensor y = random_tensor(dc_output_floats(&g), &state);
    tensor *results[DC_PASS_COUNT] = {[DC_FORWARD] = &y, [DC_BACKWARD_INPUT] = &x, [DC_BACKWARD_WEIGHTS] = &w};
    tensor *result = results[pass];
    dc_reference_conv(&shape, pass, x.twin, w.twin, y.twin);

    int cuts = 0;
    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++) {
        dc_call call = {
            .geometry = &g, .pass = pass, .x = x.values, .w = w.values, .y = y.values, .mode = DC_OVERWRITE};
        dc_schedule schedule = {0};
        if (!m->plan(&call, &machines[i], &schedule)) continue;
        for (size_t k = 0; k < result->count; k++) result->values[k] = NAN;
        call.scratch = aligned_alloc(64, dc_round_up(schedule.scratch + 1, 16) * sizeof(float));
        m->run(&call, &schedule);
        free(call.scratch);
        double error = relative_error(result);
        ck_assert_msg(error < DC_TOLERANCE, "%s, %d channels, pass %d, machine %zu: error %g", methods[method].name,
                      shape.channels, pass, i, error);
        cuts |= cuts_of(&schedule, &g, pass, methods[method].by_isa == dc_winograd);
    }
    for (int i = 0; i < DC_PASS_COUNT; i++) {
        free(results[i]->values);
        free(results[i]->twin);
    }
    return cuts;
}

START_TEST(every_kind_of_cut_is_chosen_and_matches_the_twin) {
    int cuts = 0;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        for (dc_pass pass = 0; pass < DC_PASS_COUNT; pass++) cuts |= check_pass(_i, shapes[i], pass);
    int missing = methods[_i].cuts & ~cuts;
    ck_assert_msg(missing == 0, "%s never made the cuts %#x", methods[_i].name, missing);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("schedules");
    TCase *tests = tcase_create("schedules");
    tcase_add_loop_test(tests, every_kind_of_cut_is_chosen_and_matches_the_twin, 0, sizeof methods / sizeof *methods);
    suite_add_tcase(suite, tests);
    return suite;
}
