#include "layers/kernels.h"
#include "layers/vectors.h"
#include "simd/activation_formulas.h"

#include <float.h>

static void logistic(float *y, const float *x, float factor, float offset, size_t n) {
    DC_EACH_VECTOR(i, left, n) {
        dc_vstore_first(y + i, dc_sigmoid(dc_vload_first(x + i, left), 1, factor, offset).value, left);
    }
}

static void softmax(float *x, size_t n) {
    float largest = -FLT_MAX;
#pragma omp simd reduction(max : largest)
    for (size_t i = 0; i < n; i++) largest = x[i] > largest ? x[i] : largest;
    dc_vec total = dc_vzero();
    DC_EACH_VECTOR(i, left, n) {
        dc_vec e = dc_vkeep(dc_vmask(dc_lane_bits(0, left)), dc_vexp(dc_vload_first(x + i, left) - largest));
        dc_vstore_first(x + i, e, left);
        total += e;
    }
    float share = 1 / dc_vsum(total);
    DC_EACH_VECTOR(i, left, n) dc_vstore_first(x + i, dc_vload_first(x + i, left) * share, left);
}

static void overlaps(const dc_yolo *yolo, int anchor, const float *output, const dc_truth *truths, int count,
                     float *best) {
    static const float lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    DC_EACH_VECTOR(i, left, dc_yolo_entry(yolo, 1)) {
        dc_boxes boxes = dc_yolo_boxes(yolo, anchor, output + i, dc_vload(lane_numbers) + (float)i, left);
        dc_vstore_first(best + i, dc_yolo_overlaps(boxes, truths, count), left);
    }
}

const dc_head_kernels DC_ISA(dc_head_table) = {.logistic = logistic, .softmax = softmax, .overlaps = overlaps};
