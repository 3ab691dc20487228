/* The layer of darkconv/block.h on a CUDA device. Every tensor is planar float32 in device memory, aligned to 16
 * bytes. Calls enqueue on the context's stream and return. */
#ifndef DC_CUDA_BLOCK_H
#define DC_CUDA_BLOCK_H

#include "cuda/context.h"

#include <darkconv/block.h>
#include <stdbool.h>

DC_BEGIN_DECLS

/* Of what is multiplied and kept inside the layer. Sums, statistics, weights and gradients are float32 in both. */
typedef enum dc_cuda_precision { DC_CUDA_TF32, DC_CUDA_BF16 } dc_cuda_precision;

typedef struct dc_cuda_layer {
    dc_conv_shape shape; /* with no zeros for defaults */
    dc_cuda_precision precision;
    dc_block block;

    /* Training only. */
    bool keeps_input; /* saves x as cuDNN reads it too, which the backward pass would otherwise make again */
    void *saved;      /* dc_cuda_saved_bytes() of device memory, from a forward pass to its backward pass */
    float *idle;      /* optional: as large as x and ours for as long, to keep x in at no cost; it may be dx */
} dc_cuda_layer;

size_t dc_cuda_saved_bytes(dc_cuda *cuda, const dc_cuda_layer *layer);

dc_status dc_cuda_infer(dc_cuda *cuda, const dc_cuda_layer *layer, const float *x, float *y);
dc_status dc_cuda_forward(dc_cuda *cuda, const dc_cuda_layer *layer, const float *x, float *y);

/* Uses up what was saved, and leaves dy as it is. dx may be null. */
dc_status dc_cuda_backward(dc_cuda *cuda, const dc_cuda_layer *layer, const float *x, const float *dy,
                           const dc_block_gradients *gradients, float *dx, dc_write dx_mode);

DC_END_DECLS

#endif
