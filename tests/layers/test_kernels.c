/* The layers' kernels against plain loops, on the instruction set that DARKCONV_ISA names. */
#include "layers/cases.h"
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

Suite *test_suite(void) {
    const char *wanted = getenv("DARKCONV_ISA");
    if (wanted && strcmp(wanted, dc_isa_name(dc_isa_default())) != 0) test_skip("this CPU lacks that instruction set");
    Suite *suite = suite_create("layer kernels");
    TCase *tests = tcase_create("against plain loops");
    add_pool_cases(tests);
    add_join_cases(tests);
    add_weight_cases(tests);
    add_head_cases(tests);
    suite_add_tcase(suite, tests);
    return suite;
}
