/* The layers' kernels against plain loops, on the instruction set that DARKCONV_ISA names. */
#include "layers/cases.h"
#include "layers/split.h"
#include "simd/isa.h"

#include <omp.h>

void start_run(int run) {
    random_seed((unsigned)run);
    omp_set_num_threads(1 + run % 3);
}

written written_in(dc_write mode, size_t count) {
    written w = {count, mode, random_values(count), calloc(count, sizeof(float))};
    for (size_t i = 0; i < count; i++) {
        if (mode == DC_OVERWRITE)
            w.actual[i] = NAN;
        else
            w.expected[i] = w.actual[i];
    }
    return w;
}

double settle(written w) {
    double error = relative_error(w.actual, w.expected, w.count);
    free(w.actual), free(w.expected);
    return error;
}

static void visit(const void *job, size_t first, size_t end) {
    int *visits = *(int *const *)job;
    for (size_t i = first; i < end; i++) visits[i]++;
}

static const int THREAD_COUNTS[] = {1, 7, 256, 257, 768};

START_TEST(a_split_runs_each_item_once_on_any_machine) {
    enum { ITEMS = 1000 };
    int visits[ITEMS] = {0};
    omp_set_num_threads(THREAD_COUNTS[_i]);
    dc_split(ITEMS, DC_STRIP, visit, &(int *){visits});
    for (int i = 0; i < ITEMS; i++) ck_assert_int_eq(visits[i], 1);
}
END_TEST

Suite *test_suite(void) {
    const char *wanted = getenv("DARKCONV_ISA");
    if (wanted && strcmp(wanted, dc_isa_name(dc_isa_default())) != 0) test_skip("this CPU lacks that instruction set");
    Suite *suite = suite_create("layer kernels");
    TCase *tests = tcase_create("against plain loops");
    tcase_add_loop_test(tests, a_split_runs_each_item_once_on_any_machine, 0, sizeof THREAD_COUNTS / sizeof(int));
    add_pool_cases(tests);
    add_join_cases(tests);
    add_weight_cases(tests);
    add_head_cases(tests);
    suite_add_tcase(suite, tests);
    return suite;
}
