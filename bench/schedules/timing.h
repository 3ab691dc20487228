/* Times some of the schedules that the planner weighs for one pass of one layer. */
#ifndef DC_BENCH_SCHEDULES_TIMING_H
#define DC_BENCH_SCHEDULES_TIMING_H

#include "conv/nhwc/costs.h"

typedef struct sample {
    dc_nhwc_schedule schedule;
    dc_costs counts;
    double seconds;
} sample;

/* The planner's choice comes first. Half of the others are its next best, and half are drawn from those that it
 * expects to take under twice as long. Returns how many there are, at most `most`. */
int time_schedules(dc_nhwc_plan plan, dc_pass pass, uint64_t *seed, sample *samples, int most);

#endif
