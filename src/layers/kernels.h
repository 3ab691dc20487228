/* The single-threaded loops under this folder's layers, compiled once per instruction set. */
#ifndef DC_LAYERS_KERNELS_H
#define DC_LAYERS_KERNELS_H

#include "layers/head.h"
#include "layers/pool.h"
#include "simd/map.h"

#include <stdint.h>

typedef struct dc_rows {
    const float *first;
    size_t count, pitch;
} dc_rows;

/* Places first, first + step, ... in the seed's stream of numbers, which are uniform in [0, 1). */
typedef struct dc_draws {
    uint32_t seed, first, step;
} dc_draws;

/* On n contiguous values. An output may be one of the inputs. */
typedef struct dc_span_kernels {
    void (*scale)(float *y, const float *x, float factor, size_t n, dc_write mode);
    void (*blend)(float *y, const float *a, float a_factor, const float *b, float b_factor, size_t n);
    void (*multiply)(float *y, const float *a, const float *b, size_t n, dc_write mode);
    void (*fill)(float *y, float value, size_t n, dc_write mode);
    /* y += the sum over k of factors[k * step] * row k */
    void (*mix)(float *y, dc_rows rows, const float *factors, size_t step, size_t n);
    float (*sum)(const float *x, size_t n);
    float (*dot)(const float *a, const float *b, size_t n);
    /* x = draw < probability ? 0 : x / (1 - probability) */
    void (*dropout)(float *x, dc_draws draws, float probability, size_t n);
    /* The same for channels-last pixels of one image, each of which starts one draw after the last. */
    void (*dropout_pixels)(const dc_map *map, dc_range pixels, dc_draws draws, float probability);
} dc_span_kernels;

/* `winners` may be null in a forward pass. */
typedef struct dc_image_kernels {
    /* Output rows [first, end) of one plane; the pointers are to the planes' starts. */
    void (*max_window)(const dc_pool *pool, const float *x, float *y, float *winners, int first, int end);
    /* 2x2 windows that tile the input: `rows` rows of `width` outputs. */
    void (*max_2x2)(const float *x, float *y, float *winners, size_t rows, size_t width);
    void (*max_2x2_backward)(const float *dy, const float *winners, float *dx, size_t rows, size_t width, dc_write);
    /* Between `rows` rows of `width` values and twice as many of twice the width. */
    void (*spread_2x2)(const float *small, float *large, float factor, size_t rows, size_t width, dc_write mode);
    void (*gather_2x2)(const float *large, float *small, float factor, size_t rows, size_t width, dc_write mode);
} dc_image_kernels;

typedef struct dc_head_kernels {
    /* y = logistic(x) * factor + offset */
    void (*logistic)(float *y, const float *x, float factor, float offset, size_t n);
    void (*softmax)(float *x, size_t n);
    /* dc_yolo_overlaps() for every cell of one anchor of one image */
    void (*overlaps)(const dc_yolo *yolo, int anchor, const float *output, const dc_truth *truths, int n, float *best);
} dc_head_kernels;

/* For the default instruction set. */
const dc_span_kernels *dc_spans(void);
const dc_image_kernels *dc_images(void);
const dc_head_kernels *dc_heads(void);

#endif
