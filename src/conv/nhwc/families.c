/* One record of costs for each family of CPUs, in cycles. `bench/schedules fit` prints the record for the CPU that it
 * runs on. A family that has not been fitted has the nearest record that has. */
#include "conv/nhwc/costs.h"

/* Two cores of an EPYC 7763 (Zen 3), AVX2. */
static const dc_costs zen3 = {.fma = 0.5,
                              .load = 0.187,
                              .tile = 0.0721,
                              .tile_vector = 1.08,
                              .half_line = 0.221,
                              .panel = 39.9,
                              .block = 309,
                              .fork = 3.42e+04,
                              .image_point = 5.59,
                              .result_point = 4.81,
                              .tile_pixel = 5.53,
                              .kernel_point = 3.87,
                              .gathered = 4.19,
                              .weight_vector = 3.14,
                              .weight = 2.18,
                              .from_l2 = 0.121,
                              .from_l3 = 2.57,
                              .spilt = 0.951,
                              .past_l3 = 0.877,
                              .exchanged = 6.86,
                              .shared = 20.7,
                              .from_memory = 5.19};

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
