/* The CUDA back end's state: one context for each stream of each device. Nothing here prints or exits. */
#ifndef DC_CUDA_CONTEXT_H
#define DC_CUDA_CONTEXT_H

#include <darkconv/base.h>

#include <cuda_runtime_api.h>
#include <stddef.h>

DC_BEGIN_DECLS

typedef struct dc_cuda dc_cuda;

/* The context for a stream of the calling thread's current device, made on first use and kept until exit.
 * Null if the host is out of memory. Threads may share one. */
dc_cuda *dc_cuda_context(cudaStream_t stream);

/* What CUDA or cuDNN said about the context's last failure. */
const char *dc_cuda_failure(const dc_cuda *cuda);

/* The context's scratch memory, good until its next pass. Null if the device has not that much. */
void *dc_cuda_scratch(dc_cuda *cuda, size_t bytes);

/* Enqueues a copy from ordinary host memory, which may be changed as soon as this returns. */
dc_status dc_cuda_upload(dc_cuda *cuda, void *device, const void *host, size_t bytes);

/* Gives the scratch memory back to the device. */
void dc_cuda_trim(dc_cuda *cuda);

DC_END_DECLS

#endif
