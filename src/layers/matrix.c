#include "layers/matrix.h"

#include "layers/kernels.h"
#include "layers/split.h"

typedef struct matrix_job {
    size_t columns;
    const float *w, *x, *biases;
    float *y;
} matrix_job;

static void multiply_rows(const void *data, size_t first, size_t end) {
    const matrix_job *job = data;
    const dc_span_kernels *spans = dc_spans();
    for (size_t row = first; row < end; row++)
        job->y[row] = spans->dot(job->w + row * job->columns, job->x, job->columns) + job->biases[row];
}

void dc_matrix_times_vector(size_t rows, size_t columns, const float *w, const float *x, const float *biases,
                            float *y) {
    dc_split(rows, columns, multiply_rows, &(matrix_job){columns, w, x, biases, y});
}
