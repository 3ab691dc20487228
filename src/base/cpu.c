#include "base/cpu.h"

#include "base/cgroup.h"
#include "base/integers.h"
#include "base/library.h"

#include <pthread.h>
#include <unistd.h>

#ifdef DC_HAVE_CPUINFO
#include <cpuinfo.h>
#endif

static dc_cpu cpu = {
    .family = DC_CPU_OTHER,
    .name = "unknown CPU",
    .threads_per_core = 1,
    .l1 = {.bytes = 32 << 10, .cores = 1},
    .l2 = {.bytes = 512 << 10, .cores = 1},
    .l3 = {.bytes = 8 << 20, .cores = 4},
};

static dc_cpu_family find_family(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2")) return DC_CPU_OTHER;
    int avx512 = __builtin_cpu_supports("avx512f");
    if (__builtin_cpu_is("amd")) return avx512 ? DC_CPU_AMD_ZEN4 : DC_CPU_AMD_ZEN;
    if (__builtin_cpu_is("intel")) return avx512 ? DC_CPU_INTEL_AVX512 : DC_CPU_INTEL_AVX2;
#elif defined(__aarch64__)
    return DC_CPU_ARM64;
#endif
    return DC_CPU_OTHER;
}

#ifdef DC_HAVE_CPUINFO
static void describe_cache(const struct cpuinfo_cache *found, dc_cache *cache) {
    if (!found || found->size == 0) return;
    cache->bytes = found->size;
    cache->cores = (int)dc_max(found->processor_count / cpu.threads_per_core, 1);
}

/* cpuinfo is not linked, because Debian has no archive of it and static programs must still link. */
static const struct cpuinfo_processor *first_processor(void) {
    /* In a sandbox without these files, cpuinfo would print its failure. */
    if (access("/sys/devices/system/cpu/present", R_OK) != 0 || access("/proc/cpuinfo", R_OK) != 0) return NULL;
    void *library = dc_open_library("libcpuinfo.so.0");
    if (!library) library = dc_open_library("libcpuinfo.so");
    if (!library) return NULL;
    __typeof__(cpuinfo_initialize) *initialize = dlsym(library, "cpuinfo_initialize");
    __typeof__(cpuinfo_get_processor) *get_processor = dlsym(library, "cpuinfo_get_processor");
    return initialize && get_processor && initialize() ? get_processor(0) : NULL;
}

static void read_topology(void) {
    const struct cpuinfo_processor *first = first_processor();
    if (!first) return;
    if (first->package->name[0]) cpu.name = first->package->name;
    cpu.threads_per_core = (int)dc_max(first->core->processor_count, 1);
    describe_cache(first->cache.l1d, &cpu.l1);
    describe_cache(first->cache.l2, &cpu.l2);
    describe_cache(first->cache.l3, &cpu.l3);
    if (first->cache.l2 && !first->cache.l3) cpu.l3 = (dc_cache){.bytes = 0, .cores = 1};
}
#endif

/* For want of cpuinfo. It knows sizes but not who shares them, so it is no guide to L3. */
static void ask_libc(int level, dc_cache *cache) {
    long bytes = sysconf(level);
    if (bytes > 0) cache->bytes = (size_t)bytes;
}

static void describe_cpu(void) {
    cpu.family = find_family();
    ask_libc(_SC_LEVEL1_DCACHE_SIZE, &cpu.l1);
    ask_libc(_SC_LEVEL2_CACHE_SIZE, &cpu.l2);
#ifdef DC_HAVE_CPUINFO
    read_topology();
#endif
}

const dc_cpu *dc_this_cpu(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_cpu);
    return &cpu;
}

size_t dc_free_memory(void) { return dc_cgroup_free_memory(""); }
