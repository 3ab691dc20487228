/* [crop]: the centre or, in training, one random window for the whole batch; then 0..1 becomes -1..1. */
#include "base/random.h"
#include "engine/ops/kinds.h"
#include "layers/split.h"

typedef struct crop_job {
    const dc_op *op;
    ptrdiff_t top, first_column, step; /* the step is -1 where it flips */
    float factor, shift;
} crop_job;

/* Both passes draw the same window from the batch's seed. */
static crop_job job_for(const dc_op *op) {
    int spare_rows = (int)(dc_x(op)->height - op->y.height);
    int spare_columns = (int)(dc_x(op)->width - op->y.width);
    bool adjusts = !op->layer->options.crop.noadjust;
    crop_job job = {.op = op,
                    .top = spare_rows / 2,
                    .first_column = spare_columns / 2,
                    .step = 1,
                    .factor = adjusts ? 2 : 1,
                    .shift = adjusts ? -1 : 0};
    if (!op->graph->training) return job;
    uint64_t random = dc_op_seed(op);
    job.top = dc_random_between(&random, 0, spare_rows);
    job.first_column = dc_random_between(&random, 0, spare_columns);
    if (op->layer->options.crop.flip && dc_random_between(&random, 0, 1)) {
        job.first_column = dc_x(op)->width - 1 - job.first_column;
        job.step = -1;
    }
    return job;
}

/* Where a row of the output starts in the input. */
static ptrdiff_t row_start(const crop_job *job, ptrdiff_t row) {
    const dc_map *x = dc_x(job->op);
    ptrdiff_t plane = row / job->op->y.height;
    return (plane * x->height + job->top + row % job->op->y.height) * x->width + job->first_column;
}

static void forward_rows(const void *data, size_t first, size_t end) {
    const crop_job *job = data;
    ptrdiff_t width = job->op->y.width;
    for (ptrdiff_t row = (ptrdiff_t)first; row < (ptrdiff_t)end; row++) {
        const float *x = dc_x(job->op)->data + row_start(job, row);
        float *y = job->op->y.data + row * width;
        for (ptrdiff_t i = 0; i < width; i++) y[i] = x[i * job->step] * job->factor + job->shift;
    }
}

static void backward_rows(const void *data, size_t first, size_t end) {
    const crop_job *job = data;
    ptrdiff_t width = job->op->y.width;
    for (ptrdiff_t row = (ptrdiff_t)first; row < (ptrdiff_t)end; row++) {
        float *dx = job->op->inputs[0].dx.data + row_start(job, row);
        const float *dy = job->op->dy.data + row * width;
        for (ptrdiff_t i = 0; i < width; i++) dx[i * job->step] += dy[i] * job->factor;
    }
}

static void split_rows(const dc_op *op, dc_range_fn *run) {
    crop_job job = job_for(op);
    dc_split(dc_planes_in(&op->y) * (size_t)op->y.height, 4 * (size_t)op->y.width, run, &job);
}

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    bool fits = op->y.height <= dc_x(op)->height && op->y.width <= dc_x(op)->width;
    return fits ? DC_OK : dc_refuse_op(needs, "its window is larger than its input");
}

static dc_status forward(const dc_op *op) {
    split_rows(op, forward_rows);
    return DC_OK;
}

static dc_status backward(const dc_op *op) {
    if (dc_dx_to_add_to(op)) split_rows(op, backward_rows);
    return DC_OK;
}

const dc_op_kind dc_crop_op = {.name = "crop", .plan = plan, .forward = forward, .backward = backward};
