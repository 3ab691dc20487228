/* Threaded passes that treat each value alone. */
#ifndef DC_LAYERS_ELEMENTWISE_H
#define DC_LAYERS_ELEMENTWISE_H

#include <darkconv/block.h>

/* `rows` runs of `length` values, which start a pitch apart in each tensor. */
typedef struct dc_slice {
    size_t rows, length, from_pitch, to_pitch;
} dc_slice;
void dc_copy_slice(dc_slice slice, const float *from, float *to, dc_write mode);
void dc_zero_rows(float *to, size_t rows, size_t length, size_t pitch);
static inline void dc_zero(float *to, size_t count) { dc_zero_rows(to, 1, count, 0); }

/* to = factor * from, or adds that. */
void dc_copy_scaled(const float *from, float factor, float *to, size_t count, dc_write mode);

#endif
