/* A list of cache lines that will be needed soon. Arithmetic loops prefetch from it a line at a time, which hides
 * the trip to memory behind their multiplications. */
#ifndef DC_CONV_AHEAD_H
#define DC_CONV_AHEAD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { DC_LINE_FLOATS = 16, DC_AHEAD_LINES = 8192, DC_AHEAD_BATCH = 8 };

typedef struct dc_ahead {
    ptrdiff_t count;
    const float *lines[DC_AHEAD_LINES + DC_AHEAD_BATCH];
} dc_ahead;

enum { DC_AHEAD_FLOATS = sizeof(dc_ahead) / sizeof(float) / DC_LINE_FLOATS * DC_LINE_FLOATS + DC_LINE_FLOATS };

/* Adds `rows` runs of `floats`, `stride` apart, or as many of them as there is room for. */
static inline void dc_ahead_add(dc_ahead *ahead, const float *data, ptrdiff_t floats, ptrdiff_t rows,
                                ptrdiff_t stride) {
    enum { LINE = DC_LINE_FLOATS * sizeof(float) };
    typedef uintptr_t addresses __attribute__((vector_size(DC_AHEAD_BATCH * sizeof(uintptr_t))));
    if (floats <= 0) return;
    if (floats == stride) floats *= rows, rows = 1;
    ptrdiff_t count = ahead->count;
    for (ptrdiff_t r = 0; r < rows; r++, data += stride) {
        ptrdiff_t skew = (ptrdiff_t)((size_t)data / sizeof *data % DC_LINE_FLOATS);
        ptrdiff_t lines = (skew + floats + DC_LINE_FLOATS - 1) / DC_LINE_FLOATS;
        if (lines > DC_AHEAD_LINES - count) lines = DC_AHEAD_LINES - count;
        /* Whole batches are vector stores; the next row overwrites the excess. */
        addresses batch = (addresses){0, 1, 2, 3, 4, 5, 6, 7} * LINE + (uintptr_t)data / LINE * LINE;
        for (ptrdiff_t i = 0; i < lines; i += DC_AHEAD_BATCH, batch += DC_AHEAD_BATCH * LINE)
            memcpy(&ahead->lines[count + i], &batch, sizeof batch);
        count += lines;
    }
    ahead->count = count;
}

#endif
