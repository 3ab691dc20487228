/* Choosing an instruction set at run time. */
#ifndef DC_SIMD_ISA_H
#define DC_SIMD_ISA_H

#include <darkconv/conv.h>
#include <stdbool.h>

bool dc_isa_supported(dc_isa isa);

/* What DC_ISA_AUTO stands for. A DARKCONV_ISA that this CPU lacks is ignored. */
dc_isa dc_isa_default(void);

/* Defines `name`, an array indexed by dc_isa of the records that kernel sources define as DC_ISA(name). */
#if defined(__x86_64__)
#define DC_ISA_TABLE(type, name)                                                                                       \
    extern const type name##_scalar, name##_avx2, name##_avx512;                                                       \
    static const type *const name[DC_ISA_COUNT] = {                                                                    \
        [DC_ISA_SCALAR] = &name##_scalar, [DC_ISA_AVX2] = &name##_avx2, [DC_ISA_AVX512] = &name##_avx512}
#elif defined(__aarch64__)
#define DC_ISA_TABLE(type, name)                                                                                       \
    extern const type name##_scalar, name##_neon;                                                                      \
    static const type *const name[DC_ISA_COUNT] = {[DC_ISA_SCALAR] = &name##_scalar, [DC_ISA_NEON] = &name##_neon}
#else
#define DC_ISA_TABLE(type, name)                                                                                       \
    extern const type name##_scalar;                                                                                   \
    static const type *const name[DC_ISA_COUNT] = {[DC_ISA_SCALAR] = &name##_scalar}
#endif

#endif
