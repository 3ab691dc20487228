/* Sharing a layer's work among threads. Every result is computed by one thread, in an order that does not depend on
 * how many there are. */
#ifndef DC_LAYERS_SPLIT_H
#define DC_LAYERS_SPLIT_H

#include <stddef.h>

/* Runs the items [0, count), each of which touches about `floats` values. Small jobs stay on the calling thread. */
typedef void dc_range_fn(const void *job, size_t first, size_t end);
void dc_split(size_t count, size_t floats, dc_range_fn *run, const void *job);

/* How many threads dc_split() gives such a job. Worker i takes the i-th part of the items. */
int dc_split_workers(size_t count, size_t floats);

/* A run of values within one row of a tensor, short enough for several to stay in the first-level cache. */
enum { DC_STRIP = 1024 };
typedef struct dc_strip {
    size_t row, first, count;
} dc_strip;
typedef void dc_strip_fn(const void *job, dc_strip strip);

/* Runs every strip of a [rows, length] tensor. */
void dc_split_strips(size_t rows, size_t length, dc_strip_fn *run, const void *job);

/* The same, but one thread takes a whole row, in order, so that it can sum over it. */
void dc_split_rows(size_t rows, size_t length, dc_strip_fn *run, const void *job);

static inline size_t dc_smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t dc_parts(size_t total, size_t part) { return (total + part - 1) / part; }

#endif
