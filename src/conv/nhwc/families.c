/* One record of costs for each family of CPUs, in cycles. `bench/schedules fit` prints the record for the CPU that it
 * runs on. A family that has not been fitted has the nearest record that has. */
#include "conv/nhwc/costs.h"

/* Two cores of an EPYC 7763 (Zen 3), AVX2. */
static const dc_costs zen3 = {.fma = 0.5,
                              .load = 0.0909,
                              .tile = 0,
                              .tile_vector = 0.893,
                              .panel = 51.5,
                              .block = 209,
                              .fork = 2.11e+04,
                              .image_point = 5.16,
                              .result_point = 4.82,
                              .tile_pixel = 3.66,
                              .kernel_point = 3.46,
                              .gathered = 3.6,
                              .weight_vector = 5.6,
                              .weight = 2.44,
                              .from_l2 = 0.0818,
                              .from_l3 = 1.13,
                              .spilt = 2.09,
                              .past_l3 = 1.42,
                              .exchanged = 11.2,
                              .shared = 12.7,
                              .from_memory = 4.13};

static const dc_costs *const by_family[DC_CPU_FAMILY_COUNT] = {
    [DC_CPU_OTHER] = &zen3,      [DC_CPU_AMD_ZEN] = &zen3,      [DC_CPU_AMD_ZEN4] = &zen3,
    [DC_CPU_INTEL_AVX2] = &zen3, [DC_CPU_INTEL_AVX512] = &zen3, [DC_CPU_ARM64] = &zen3};

static double floats_in(dc_cache cache) { return (double)cache.bytes / sizeof(float); }

dc_target_cpu dc_target_for(const dc_cpu *cpu, const dc_nhwc_kernels *kernels, int threads) {
    /* A virtual machine is told of the whole of an L3 that it shares with others, so no core counts on much of it. */
    const double least_l3 = 4 << 18, most_l3_for_a_core = 8 << 18;
    double l3 = floats_in(cpu->l3) * (double)dc_ceil_div(threads, cpu->l3.cores * cpu->threads_per_core);
    if (l3 > most_l3_for_a_core * threads) l3 = most_l3_for_a_core * threads;
    return (dc_target_cpu){.lanes = kernels->lanes,
                           .registers = kernels->registers,
                           .l1 = floats_in(cpu->l1) / cpu->l1.cores,
                           .l2 = floats_in(cpu->l2) / cpu->l2.cores,
                           .l3 = l3 < least_l3 ? least_l3 : l3,
                           .cycles = by_family[cpu->family]};
}
