/* The estimated time of a schedule: counts of the things that it does, times what each costs on this kind of CPU. */
#ifndef DC_CONV_NHWC_COSTS_H
#define DC_CONV_NHWC_COSTS_H

#include "base/cpu.h"
#include "conv/nhwc/product.h"

/* X(name) */
#define DC_EACH_COST(X)                                                                                                \
    X(fma)           /* issue slots for vector multiply-adds */                                                        \
    X(load)          /* loads in the register tile's loop */                                                           \
    X(tile)          /* register tiles */                                                                              \
    X(tile_vector)   /* vectors that they store */                                                                     \
    X(half_line)     /* vectors stored to panels that end within a cache line */                                       \
    X(panel)         /* calls of the kernel */                                                                         \
    X(block)         /* blocks of a product */                                                                         \
    X(fork)          /* times that the workers start and stop together */                                              \
    X(image_point)   /* vectors that Winograd's transforms make from pixels */                                         \
    X(result_point)  /* vectors that they turn into pixels */                                                          \
    X(tile_pixel)    /* entries in tiles' tables of pixels */                                                          \
    X(kernel_point)  /* vectors that they make from kernels, or turn into kernels */                                   \
    X(gathered)      /* vectors copied from windows, or to a phase */                                                  \
    X(weight_vector) /* vectors of weights transposed or copied */                                                     \
    X(weight)        /* weights moved one at a time */                                                                 \
    X(from_l2)       /* cache lines that a kernel reads from L2 */                                                     \
    X(from_l3)       /* those read from L3 in order */                                                                 \
    X(spilt)         /* those of a block that has left L2 between its writing and its reading */                       \
    X(past_l3)       /* those that have left L3 too */                                                                 \
    X(exchanged)     /* those that another core has just written */                                                    \
    X(shared)        /* those of scratch that one core writes and others read */                                       \
    X(from_memory)   /* those of weights */

#define DC_COST_FIELD(name) double name;
typedef struct dc_costs {
    DC_EACH_COST(DC_COST_FIELD)
} dc_costs;

/* What a plan is made for. */
typedef struct dc_target_cpu {
    ptrdiff_t lanes, registers;
    double l1, l2, l3; /* floats: in each core's first two levels, and in the third level that the workers have */
    const dc_costs *cycles;
} dc_target_cpu;

dc_target_cpu dc_target_for(const dc_cpu *cpu, const dc_nhwc_kernels *kernels, int threads);

/* What the busiest worker does in one product, and the share of the time that the workers are busy. */
dc_costs dc_count_costs(const dc_nhwc_product *product, const dc_target_cpu *target, double *busy);
double dc_cycles_of(const dc_costs *counts, const dc_target_cpu *target);

/* Sets which blocks of the product's schedule, `s`, are prefetched. */
void dc_find_far_blocks(const dc_nhwc_product *product, const dc_target_cpu *target, dc_nhwc_schedule *s);

/* Offers each schedule that the planner weighs for a pass, with its cycles but not yet its scratch. */
typedef void dc_schedule_visitor(void *context, const dc_nhwc_schedule *schedule, const dc_costs *counts);
void dc_each_schedule(const dc_nhwc_plan *plan, dc_pass pass, const dc_target_cpu *target, dc_schedule_visitor *visit,
                      void *context);
/* Makes one of them the plan's. */
void dc_use_schedule(dc_nhwc_plan *plan, dc_pass pass, const dc_target_cpu *target, const dc_nhwc_schedule *schedule);
/* Makes the fastest of them the plan's. */
void dc_choose_schedule(dc_nhwc_plan *plan, dc_pass pass, const dc_target_cpu *target);

#endif
