/* Darknet's pooling layers, on [planes, height, width] tensors: a plane is one channel of one image. */
#ifndef DC_LAYERS_POOL_H
#define DC_LAYERS_POOL_H

#include <darkconv/conv.h>

typedef struct dc_pool {
    size_t planes;
    int height, width;
    int size, stride_y, stride_x;
    int padding; /* over both sides; an odd pixel goes after */
} dc_pool;

static inline int dc_pool_out_height(const dc_pool *p) {
    return (int)dc_pool_extent(p->height, p->size, p->stride_y, p->padding);
}
static inline int dc_pool_out_width(const dc_pool *p) {
    return (int)dc_pool_extent(p->width, p->size, p->stride_x, p->padding);
}

/* Along one axis: where an output's window starts, and the part [first, end) of the input that it covers. */
typedef struct dc_pool_window {
    int corner, first, end;
} dc_pool_window;

static inline dc_pool_window dc_window_at(const dc_pool *pool, int position, int extent) {
    int corner = position - pool->padding / 2, end = corner + pool->size;
    return (dc_pool_window){corner, corner < 0 ? 0 : corner, end > extent ? extent : end};
}
static inline dc_pool_window dc_window_rows(const dc_pool *p, int i) {
    return dc_window_at(p, i * p->stride_y, p->height);
}
static inline dc_pool_window dc_window_columns(const dc_pool *p, int j) {
    return dc_window_at(p, j * p->stride_x, p->width);
}

/* `winners` is shaped like y and tells the backward pass which input each output came from; null for inference.
 * A window that holds no number gives -FLT_MAX and passes no gradient back. */
#define DC_NO_WINNER (-1.F)
void dc_maxpool_forward(const dc_pool *pool, const float *x, float *y, float *winners);
void dc_maxpool_backward(const dc_pool *pool, const float *dy, const float *winners, float *dx, dc_write mode);

/* The mean of the part of each window that lies inside the input. */
void dc_meanpool_forward(const dc_pool *pool, const float *x, float *y);
void dc_meanpool_backward(const dc_pool *pool, const float *dy, float *dx, dc_write mode);

/* The mean of each whole plane. */
void dc_avgpool_forward(size_t planes, size_t pixels, const float *x, float *y);
void dc_avgpool_backward(size_t planes, size_t pixels, const float *dy, float *dx, dc_write mode);

/* Output channel k is the maximum over the input channels k, k + out_channels, ... */
typedef struct dc_depth_pool {
    size_t images, channels, out_channels, pixels;
} dc_depth_pool;
void dc_depthpool_forward(const dc_depth_pool *pool, const float *x, float *y, float *winners);
void dc_depthpool_backward(const dc_depth_pool *pool, const float *dy, const float *winners, float *dx, dc_write mode);

/* Between planes of height x width and planes of (height / stride) x (width / stride). Each is the other's adjoint. */
typedef struct dc_resampling {
    size_t planes, height, width, stride;
    float factor;
} dc_resampling;
void dc_spread(const dc_resampling *shape, const float *small, float *large, dc_write mode); /* repeats each value */
void dc_gather(const dc_resampling *shape, const float *large, float *small, dc_write mode); /* sums each block */

#endif
