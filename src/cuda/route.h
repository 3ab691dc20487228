/* How a convolution runs on the device, decided once for each shape and precision. */
#ifndef DC_CUDA_ROUTE_H
#define DC_CUDA_ROUTE_H

#include "cuda/block.h"
#include "cuda/engine.h"

typedef struct dc_cuda_route {
    dc_conv_shape shape; /* these two are the key */
    dc_cuda_precision precision;

    const dc_cuda_direct *direct; /* null: through the engines */
    dc_cuda_engine engines[DC_PASS_COUNT];
    dc_cuda_tensor x, w, z; /* as the convolution wants them, with no data */
    int slice;              /* how many images an engine takes at a time; it divides the batch */
} dc_cuda_route;

static inline size_t dc_cuda_image_bytes(dc_cuda_tensor t) {
    return (size_t)t.pixels * t.pitch * (t.format.bf16 ? 2 : 4);
}

/* Good until the next call. Null if the pass has failed. */
dc_cuda_route *dc_cuda_route_for(dc_cuda *cuda, const dc_conv_shape *shape, dc_cuda_precision precision);

#endif
