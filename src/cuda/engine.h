/* One pass of one convolution, through the kernel that cuDNN recommends. Timing its other candidates gained under
 * 1% on an H100, and cost memory and a pause at each new size. */
#ifndef DC_CUDA_ENGINE_H
#define DC_CUDA_ENGINE_H

#include "cuda/session.h"

#include <darkconv/conv.h>

typedef struct dc_cuda_engine {
    dc_conv_shape shape; /* as cuDNN sees it: one slice of the batch, with any padding channels */
    dc_cuda_format format;
    dc_pass pass;

    cudnnBackendDescriptor_t plan; /* made when first needed */
} dc_cuda_engine;

/* Overwrites the tensor that the engine's pass computes. All three are aligned to 16 bytes. */
void dc_cuda_convolve(dc_cuda *cuda, dc_cuda_lane lane, dc_cuda_engine *engine, const void *x, const void *w,
                      const void *y);

void dc_cuda_engine_clear(dc_cuda_engine *engine);

#endif
