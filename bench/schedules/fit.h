/* Finds the costs that best explain some measured times. */
#ifndef DC_BENCH_SCHEDULES_FIT_H
#define DC_BENCH_SCHEDULES_FIT_H

#include "timing.h"

/* Gathers the least-squares problem, a layer's pass at a time. Start from all zeros. */
enum { COSTS = sizeof(dc_costs) / sizeof(double) };
typedef struct fit {
    double products[COSTS][COSTS], targets[COSTS];
} fit;

void fit_add(fit *f, const sample *samples, int count);

/* No cost is negative, and a vector multiply-add costs half a cycle. */
dc_costs fit_solve(const fit *f);

#endif
