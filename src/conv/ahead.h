/* A list of cache lines that will be needed soon. Arithmetic loops prefetch from it a line at a time, which hides
 * the trip to memory behind their multiplications. */
#ifndef DC_CONV_AHEAD_H
#define DC_CONV_AHEAD_H

#include <stddef.h>

enum { DC_LINE_FLOATS = 16, DC_AHEAD_LINES = 4096 };

typedef struct dc_ahead {
    ptrdiff_t count;
    const float *lines[DC_AHEAD_LINES];
} dc_ahead;

enum { DC_AHEAD_FLOATS = sizeof(dc_ahead) / sizeof(float) / DC_LINE_FLOATS * DC_LINE_FLOATS + DC_LINE_FLOATS };

/* Adds `rows` runs of `floats`, `stride` apart, or as many of them as there is room for. */
static inline void dc_ahead_add(dc_ahead *ahead, const float *data, ptrdiff_t floats, ptrdiff_t rows,
                                ptrdiff_t stride) {
    if (floats <= 0) return;
    if (floats == stride) floats *= rows, rows = 1;
    ptrdiff_t count = ahead->count;
    for (ptrdiff_t r = 0; r < rows; r++, data += stride) {
        ptrdiff_t skew = (ptrdiff_t)((size_t)data / sizeof *data % DC_LINE_FLOATS);
        ptrdiff_t lines = (skew + floats + DC_LINE_FLOATS - 1) / DC_LINE_FLOATS;
        if (lines > DC_AHEAD_LINES - count) lines = DC_AHEAD_LINES - count;
        for (ptrdiff_t i = 0; i < lines; i++) ahead->lines[count + i] = data - skew + i * DC_LINE_FLOATS;
        count += lines;
    }
    ahead->count = count;
}

static inline void dc_prefetch(const float *line) { __builtin_prefetch(line, 0, 2); }

#endif
