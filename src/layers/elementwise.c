#include "layers/elementwise.h"

#include "layers/kernels.h"
#include "layers/split.h"

#include <string.h>

typedef struct copy_job {
    dc_slice slice;
    const float *from; /* null for zeros */
    float *to, factor;
    dc_write mode;
} copy_job;

/* The items are single values, so that each thread gets the longest runs that it can. */
static void copy_values(const void *data, size_t first, size_t end) {
    const copy_job *job = data;
    for (size_t count; first < end; first += count) {
        size_t row = first / job->slice.length, column = first % job->slice.length;
        float *to = job->to + row * job->slice.to_pitch + column;
        count = dc_smaller(job->slice.length - column, end - first);
        if (job->from)
            dc_spans()->scale(to, job->from + row * job->slice.from_pitch + column, job->factor, count, job->mode);
        else
            memset(to, 0, count * sizeof *to);
    }
}

static void copy(copy_job job) { dc_split(job.slice.rows * job.slice.length, 1, copy_values, &job); }

void dc_copy_slice(dc_slice slice, const float *from, float *to, dc_write mode) {
    copy((copy_job){.slice = slice, .from = from, .to = to, .factor = 1, .mode = mode});
}

void dc_zero_rows(float *to, size_t rows, size_t length, size_t pitch) {
    copy((copy_job){.slice = {.rows = rows, .length = length, .to_pitch = pitch}, .to = to});
}

void dc_copy_scaled(const float *from, float factor, float *to, size_t count, dc_write mode) {
    copy((copy_job){.slice = {.rows = 1, .length = count}, .from = from, .to = to, .factor = factor, .mode = mode});
}
