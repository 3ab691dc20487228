#include "cuda/yolo.h"

#include "cuda/kernels/common.cuh"
#include "cuda/session.h"

constexpr int THREADS = 128;

static __host__ __device__ int entries_of(const dc_yolo &yolo) { return DC_FIRST_CLASS + yolo.classes; }

/* A block takes one plane. */
static __global__ void activate(dc_yolo yolo, float scale_x_y, const float *__restrict__ x,
                                float *__restrict__ output) {
    int entry = blockIdx.x % entries_of(yolo), cells = yolo.rows * yolo.columns;
    bool squashed = !yolo.new_coords && entry != DC_BOX_W && entry != DC_BOX_H;
    float scale = entry <= DC_BOX_Y ? scale_x_y : 1;
    size_t plane = (size_t)blockIdx.x * cells;
#pragma unroll 4
    for (int cell = threadIdx.x; cell < cells; cell += THREADS) {
        float value = x[plane + cell];
        output[plane + cell] =
            (squashed ? dc_activation_at(DC_LOGISTIC, value).value : value) * scale - (scale - 1) / 2;
    }
}

cudaError_t dc_cuda_yolo_activate(cudaStream_t stream, const dc_yolo *yolo, float scale_x_y, const float *x,
                                  float *output) {
    activate<<<yolo->images * yolo->anchors * entries_of(*yolo), THREADS, 0, stream>>>(*yolo, scale_x_y, x, output);
    return cudaGetLastError();
}

DC_INLINE dc_yolo_totals cell_loss(const dc_yolo &yolo, dc_yolo_cell cell, const dc_truth *truths) {
    int count = dc_truth_count(&yolo, truths), number = cell.row * yolo.columns + cell.column;
    dc_yolo_totals totals = {};
    dc_yolo_background(&yolo, cell,
                       dc_yolo_overlaps(dc_yolo_boxes(&yolo, cell.anchor, cell.output, number, 1), truths, count));
    for (int i = 0; i < count; i++)
        if (dc_truth_cell(&yolo, truths[i].box) == number && dc_yolo_claim(&yolo, cell.anchor, truths[i].box))
            dc_yolo_assign(&yolo, cell, truths[i], &totals);
    if (totals.assigned) dc_yolo_finish(&yolo, cell, &totals);
    float objectness = cell.delta[dc_yolo_entry(&yolo, DC_OBJECTNESS)];
    totals.other_squares += objectness * objectness;
    return totals;
}

/* A thread takes one cell of one anchor, and meets its truths in Darknet's order. */
static __global__ void loss(dc_yolo yolo, const float *output, const dc_truth *truths, float *delta,
                            dc_yolo_totals *totals) {
    int cells = yolo.rows * yolo.columns, i = blockIdx.x * THREADS + threadIdx.x, plane = i / cells, cell = i % cells;
    dc_yolo_totals own = {};
    if (plane < yolo.images * yolo.anchors) {
        size_t first = (size_t)plane * entries_of(yolo) * cells + cell;
        own = cell_loss(yolo,
                        {output + first, delta + first, plane % yolo.anchors, cell / yolo.columns, cell % yolo.columns},
                        truths + (size_t)(plane / yolo.anchors) * yolo.max_truths);
    }
    float squares = sum_block<THREADS>({own.other_squares});
    if (threadIdx.x == 0) atomicAdd(&totals->other_squares, squares);
    if (!own.assigned) return;
    atomicAdd(&totals->iou, own.iou), atomicAdd(&totals->giou, own.giou);
    atomicAdd(&totals->box_squares, own.box_squares);
    atomicAdd(&totals->assigned, own.assigned), atomicAdd(&totals->rewritten, own.rewritten);
}

/* Copies a host array to `*next`, points at the copy instead, and moves `*next` past it. */
template <class T> static void move_to_device(dc_cuda *cuda, const T *&array, int count, char **next) {
    if (!array) return;
    dc_cuda_check(cuda, cudaMemcpyAsync(*next, array, count * sizeof(T), cudaMemcpyHostToDevice, cuda->caller));
    array = (const T *)*next;
    *next += count * sizeof(T);
}

static void run_loss(dc_cuda *cuda, dc_yolo yolo, const float *output, const dc_truth *truths, float *delta,
                     dc_yolo_totals *totals) {
    auto *sums = (dc_yolo_totals *)cuda->tensors.data;
    char *next = (char *)(sums + 1);
    move_to_device(cuda, yolo.priors, 2 * yolo.prior_count, &next);
    move_to_device(cuda, yolo.mask, yolo.anchors, &next);
    move_to_device(cuda, yolo.class_weights, yolo.classes, &next);
    size_t cells = (size_t)yolo.images * yolo.anchors * yolo.rows * yolo.columns;
    dc_cuda_check(cuda, cudaMemsetAsync(sums, 0, sizeof *sums, cuda->caller));
    if (!dc_cuda_check(cuda, cudaMemsetAsync(delta, 0, cells * entries_of(yolo) * sizeof *delta, cuda->caller))) return;
    loss<<<ceil_div<size_t>(cells, THREADS), THREADS, 0, cuda->caller>>>(yolo, output, truths, delta, sums);
    dc_cuda_check(cuda, cudaMemcpyAsync(totals, sums, sizeof *sums, cudaMemcpyDeviceToHost, cuda->caller));
    dc_cuda_check(cuda, cudaStreamSynchronize(cuda->caller));
}

dc_status dc_cuda_yolo_loss(dc_cuda *cuda, const dc_yolo *yolo, const float *output, const dc_truth *truths,
                            float *delta, dc_yolo_totals *totals) {
    dc_cuda_begin(cuda);
    size_t tables = (2 * yolo->prior_count + yolo->classes) * sizeof(float) + yolo->anchors * sizeof(int);
    if (dc_cuda_reserve(cuda, &cuda->tensors, sizeof *totals + tables))
        run_loss(cuda, *yolo, output, truths, delta, totals);
    return dc_cuda_end(cuda);
}
