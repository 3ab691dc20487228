/* Facts about the machine that plans are made for. */
#ifndef DC_BASE_CPU_H
#define DC_BASE_CPU_H

#include <stddef.h>

/* Cores that want the same tuning. A model newer than we know joins its maker's latest family. */
typedef enum dc_cpu_family {
    DC_CPU_OTHER,
    DC_CPU_AMD_ZEN,      /* Zen 1 to 3: AVX2 */
    DC_CPU_AMD_ZEN4,     /* Zen 4 and later: AVX-512 */
    DC_CPU_INTEL_AVX2,   /* Haswell and later, without AVX-512 */
    DC_CPU_INTEL_AVX512, /* Skylake servers and later */
    DC_CPU_ARM64,
    DC_CPU_FAMILY_COUNT
} dc_cpu_family;

typedef struct dc_cache {
    size_t bytes; /* of one such cache; 0 for a third level that the CPU lacks */
    int cores;    /* the physical cores that share it, at least 1 */
} dc_cache;

typedef struct dc_cpu {
    dc_cpu_family family;
    const char *name;     /* such as "AMD EPYC 7763" */
    int threads_per_core; /* 2 with hyper-threading */
    dc_cache l1, l2, l3;  /* data caches; common sizes where the system does not tell */
} dc_cpu;

/* Looks on the first call, which takes under a millisecond on two cores. Where cores differ, it describes the fastest
 * kind. */
const dc_cpu *dc_this_cpu(void);

/* The bytes that this process can still allocate, within its container's limit. 0 if the system does not say. */
size_t dc_free_memory(void);

#endif
