/* The kernels behind a convolutional layer. Each function enqueues one launch; errors show in cudaGetLastError(). */
#ifndef DC_CUDA_KERNELS_H
#define DC_CUDA_KERNELS_H

#include <darkconv/block.h>

#include <cuda_runtime_api.h>
#include <stdbool.h>

DC_BEGIN_DECLS

/* Planar is Darknet's [batch, channels, pixels]. Packed is what tensor cores read: [batch, pixels, pitch], where the
 * channels are padded with zeros up to the pitch, a multiple of 4. */
typedef struct dc_cuda_format {
    bool packed, bf16;
} dc_cuda_format;

typedef struct dc_cuda_tensor {
    void *data; /* aligned to 16 bytes */
    dc_cuda_format format;
    int batch, channels, pixels, pitch;
} dc_cuda_tensor;

/* Where the blocks of a launch total two sums for one channel. All zero between launches. */
typedef struct dc_cuda_sums {
    double first, second;
    unsigned arrivals, unused[3];
} dc_cuda_sums;

typedef struct dc_cuda_queue {
    cudaStream_t stream;
    int multiprocessors;
    dc_cuda_sums *sums; /* one for each filter */
} dc_cuda_queue;

/* One channel's batch norm: the activation's argument is gain * z + offset. */
typedef struct dc_cuda_norm {
    float gain, offset, mean, inverse_deviation;
    float tilt, shift; /* set by the backward pass: dz = gain * g + tilt * z + shift */
    float unused[2];
} dc_cuda_norm;

/* What follows the convolution. */
typedef struct dc_cuda_epilogue {
    dc_block block;      /* its epsilon filled in */
    dc_cuda_norm *norms; /* this batch's; null for the rolling statistics, or with no batch norm */
} dc_cuda_epilogue;

/* layout.cu. Weights are [filters, channels, taps] when planar; `packed` has the padded counts. */
void dc_cuda_pack(dc_cuda_queue queue, const float *planar, dc_cuda_tensor to);
void dc_cuda_unpack(dc_cuda_queue queue, dc_cuda_tensor from, float *planar, dc_write mode);
void dc_cuda_pack_weights(dc_cuda_queue queue, const float *planar, int filters, dc_cuda_tensor packed);
void dc_cuda_add_weights(dc_cuda_queue queue, dc_cuda_tensor from, int filters, float *planar);

/* epilogue.cu. Measuring fills the norms and moves the rolling statistics. */
void dc_cuda_measure(dc_cuda_queue queue, dc_cuda_epilogue epilogue, dc_cuda_tensor z);
void dc_cuda_activate(dc_cuda_queue queue, dc_cuda_epilogue epilogue, dc_cuda_tensor z, float *y);
/* Replaces z by the gradient at z, in two launches if there is batch norm. A linear layer without it never reads z. */
void dc_cuda_differentiate(dc_cuda_queue queue, dc_cuda_epilogue epilogue, const float *dy, dc_cuda_tensor z,
                           dc_block_gradients gradients);

/* Convolutions so thin that memory bounds them. These read and write planar tensors, which saves two changes of
 * layout in each pass, and the forward pass measures z as it writes it if the epilogue has norms. */
typedef struct dc_cuda_direct {
    bool (*fits)(const dc_conv_shape *shape, bool bf16);
    void (*forward)(dc_cuda_queue queue, const dc_conv_shape *shape, dc_cuda_epilogue epilogue, const float *x,
                    dc_cuda_tensor z);
    void (*backward_input)(dc_cuda_queue queue, const dc_conv_shape *shape, dc_cuda_tensor dz, const float *w,
                           float *dx, dc_write mode);
    void (*add_weight_gradient)(dc_cuda_queue queue, const dc_conv_shape *shape, const float *x, dc_cuda_tensor dz,
                                float *dw);
} dc_cuda_direct;

const dc_cuda_direct *dc_cuda_depthwise(void);
const dc_cuda_direct *dc_cuda_pointwise(void);
const dc_cuda_direct *dc_cuda_stem(void); /* 3x3 on an image's few channels */

DC_END_DECLS

#endif
