/* Arithmetic on sizes and ranges. */
#ifndef DC_BASE_INTEGERS_H
#define DC_BASE_INTEGERS_H

#include <stddef.h>

static inline ptrdiff_t dc_min(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
static inline ptrdiff_t dc_max(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }
/* These three take any a, and b > 0. */
static inline ptrdiff_t dc_floor_div(ptrdiff_t a, ptrdiff_t b) {
    if (b <= 0) __builtin_unreachable();
    return a >= 0 ? a / b : -((b - 1 - a) / b);
}
static inline ptrdiff_t dc_ceil_div(ptrdiff_t a, ptrdiff_t b) { return dc_floor_div(a + b - 1, b); }
static inline ptrdiff_t dc_round_up(ptrdiff_t a, ptrdiff_t b) { return dc_ceil_div(a, b) * b; }

typedef struct dc_range {
    ptrdiff_t first, count;
} dc_range;

static inline dc_range dc_after(dc_range range, ptrdiff_t count) {
    return (dc_range){range.first + count, range.count - count};
}

/* Part `index` of `whole` cut into `parts` nearly equal ones, at multiples of `unit`. */
static inline dc_range dc_part(dc_range whole, ptrdiff_t unit, ptrdiff_t parts, ptrdiff_t index) {
    if (parts == 1) return whole;
    ptrdiff_t units = dc_ceil_div(whole.count, unit), first = units * index / parts * unit;
    return (dc_range){whole.first + first, dc_min(units * (index + 1) / parts * unit, whole.count) - first};
}

#endif
