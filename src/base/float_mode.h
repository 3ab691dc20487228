/* The calling thread's floating-point control register. */
#ifndef DC_BASE_FLOAT_MODE_H
#define DC_BASE_FLOAT_MODE_H

typedef unsigned dc_float_mode;

#if defined(__x86_64__)
enum { DC_FLUSH_DENORMALS = 0x8040 }; /* MXCSR's flush-to-zero and denormals-are-zero */
static inline dc_float_mode dc_get_float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void dc_set_float_mode(dc_float_mode mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
enum { DC_FLUSH_DENORMALS = 1 << 24 }; /* FPCR's flush-to-zero */
static inline dc_float_mode dc_get_float_mode(void) {
    unsigned long mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (dc_float_mode)mode;
}
static inline void dc_set_float_mode(dc_float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"((unsigned long)mode) : "memory");
}
#else
enum { DC_FLUSH_DENORMALS = 0 };
static inline dc_float_mode dc_get_float_mode(void) { return 0; }
static inline void dc_set_float_mode(dc_float_mode mode) { (void)mode; }
#endif

/* Arithmetic on denormals can be a hundred times slower, and decayed weights and dead channels' gradients are full of
 * them. Returns the mode to give dc_set_float_mode afterwards. */
static inline dc_float_mode dc_flush_denormals(void) {
    dc_float_mode before = dc_get_float_mode();
    dc_set_float_mode(before | DC_FLUSH_DENORMALS);
    return before;
}

#endif
