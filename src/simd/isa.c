#include "simd/isa.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

const char *dc_isa_name(dc_isa isa) {
    static const char *const names[DC_ISA_COUNT] = {"auto", "scalar", "neon", "avx2", "avx512"};
    return (unsigned)isa < DC_ISA_COUNT ? names[isa] : "unknown";
}

bool dc_isa_supported(dc_isa isa) {
    switch (isa) {
#if defined(__x86_64__)
    case DC_ISA_AVX2: return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    case DC_ISA_AVX512: return __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#elif defined(__aarch64__)
    case DC_ISA_NEON:
#endif
    case DC_ISA_SCALAR: return true;
    default: return false;
    }
}

static dc_isa chosen;

static void choose(void) {
    const char *wanted = getenv("DARKCONV_ISA");
    for (dc_isa isa = DC_ISA_SCALAR; isa < DC_ISA_COUNT; isa++) {
        if (!dc_isa_supported(isa)) continue;
        chosen = isa;
        if (wanted && strcasecmp(wanted, dc_isa_name(isa)) == 0) return;
    }
}

dc_isa dc_isa_default(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return chosen;
}
