/* The other layers that take a noticeable share of a training step, and the update.
 * Tensors are planar float32 in device memory. Each function enqueues one launch on the stream. */
#ifndef DC_CUDA_LAYERS_H
#define DC_CUDA_LAYERS_H

#include <darkconv/block.h>

#include <cuda_runtime_api.h>

DC_BEGIN_DECLS

/* Whether the kernels were compiled for the current device. Launches nothing, and leaves no error behind. */
cudaError_t dc_cuda_find_kernels(void);

/* `count` rows of `length` floats, which start `from_step` and `to_step` apart. */
typedef struct dc_cuda_rows {
    int count, length, from_step, to_step;
} dc_cuda_rows;
cudaError_t dc_cuda_copy_rows(cudaStream_t stream, dc_cuda_rows rows, const float *from, float *to, dc_write mode);

/* One array to two others, either of which may be null: the gradient of a sum. */
cudaError_t dc_cuda_fan_out(cudaStream_t stream, int count, const float *from, float *first, dc_write first_mode,
                            float *second, dc_write second_mode);

/* The mean of each plane, and its gradient, which is added to dx. */
cudaError_t dc_cuda_average(cudaStream_t stream, int planes, int pixels, const float *x, float *y);
cudaError_t dc_cuda_average_backward(cudaStream_t stream, int planes, int pixels, const float *dy, float *dx);

/* The gradients of y = x * scale, with one scale for each plane. Both are added to. */
cudaError_t dc_cuda_scale_backward(cudaStream_t stream, int planes, int pixels, const float *x, const float *scales,
                                   const float *dy, float *dx, float *d_scales);

/* dx[sources[i]] += dy[i], where sources[i] is not negative: the gradient of a max pool. */
cudaError_t dc_cuda_scatter_add(cudaStream_t stream, int count, const int *sources, const float *dy, float *dx);

/* dc_sgd_update() on a layer's three arrays. Biases and scales (which may be null) do not decay. As in Darknet's GPU
 * update, a weight or its update that is not finite is replaced, and a non-zero clip bounds the weights. */
typedef struct dc_cuda_parameters {
    float *weights, *biases, *scales;
    dc_block_gradients updates;
    int weight_count, filters;
    float clip;
} dc_cuda_parameters;
cudaError_t dc_cuda_update(cudaStream_t stream, dc_sgd sgd, dc_cuda_parameters parameters);

DC_END_DECLS

#endif
