/* A list of cache lines that will be needed soon. Arithmetic loops prefetch from it a line at a time, which hides
 * the trip to memory behind their multiplications. */
#ifndef DC_CONV_AHEAD_H
#define DC_CONV_AHEAD_H

#include "simd/map.h"

enum { DC_AHEAD_LINES = 8192 };

typedef struct dc_ahead {
    ptrdiff_t count;
    const float *lines[DC_AHEAD_LINES + DC_LINE_FLOATS]; /* with room to overshoot by a vector */
} dc_ahead;

enum { DC_AHEAD_FLOATS = sizeof(dc_ahead) / sizeof(float) / DC_LINE_FLOATS * DC_LINE_FLOATS + DC_LINE_FLOATS };

#endif
