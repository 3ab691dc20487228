/* The kernel tests' parts. */
#ifndef DC_TESTS_LAYERS_CASES_H
#define DC_TESTS_LAYERS_CASES_H

#include "layers/random.h"
#include "support/support.h"

#include <darkconv/conv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void add_pool_cases(TCase *tests);
void add_join_cases(TCase *tests);
void add_weight_cases(TCase *tests);
void add_head_cases(TCase *tests);

/* Seeds the stream and picks the number of threads. */
void start_run(int run);

/* A tensor that a kernel overwrites or adds to, beside what a plain loop makes of it. */
typedef struct written {
    size_t count;
    dc_write mode;
    float *actual;   /* NaNs, if it is to be overwritten */
    float *expected; /* to be added to */
} written;

written written_in(dc_write mode, size_t count);
static inline written written_either_way(size_t count) {
    return written_in(one_in(2) ? DC_OVERWRITE : DC_ACCUMULATE, count);
}

/* Also frees it. */
#define assert_written(w, tolerance) ck_assert_double_le(settle(w), tolerance)
double settle(written w);

#endif
