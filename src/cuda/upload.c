/* CUDA copies ordinary host memory through a pinned buffer on one thread, at a fraction of the bus's speed.
 * Here a few threads fill the buffer, and each piece leaves as soon as it is there. */
#include "cuda/session.h"

#include <omp.h>
#include <string.h>

enum { PIECE_BYTES = 1 << 20, STAGING_BYTES = 64 << 20, LEAST_STAGED_BYTES = 4 << 20, MOST_THREADS = 8 };

static int thread_count(void) { return omp_get_max_threads() < MOST_THREADS ? omp_get_max_threads() : MOST_THREADS; }

static bool is_worth_staging(dc_cuda *cuda, const void *host, size_t bytes) {
    struct cudaPointerAttributes kind;
    return bytes >= LEAST_STAGED_BYTES && !cuda->caller_captures && thread_count() > 1 &&
           dc_cuda_check(cuda, cudaPointerGetAttributes(&kind, host)) && kind.type == cudaMemoryTypeUnregistered;
}

/* A host that cannot pin that much still has the plain copy. */
static bool has_staging(dc_cuda *cuda) {
    if (!cuda->staged) dc_cuda_check(cuda, cudaEventCreateWithFlags(&cuda->staged, cudaEventDisableTiming));
    if (!cuda->staging && cudaMallocHost(&cuda->staging, STAGING_BYTES) != cudaSuccess) cudaGetLastError();
    return cuda->staging && cuda->status == DC_OK;
}

static void stage(dc_cuda *cuda, char *device, const char *host, size_t bytes) {
    if (!dc_cuda_check(cuda, cudaEventSynchronize(cuda->staged))) return;
    int worst = cudaSuccess;
#pragma omp parallel for num_threads(thread_count()) schedule(dynamic) reduction(max : worst)
    for (size_t at = 0; at < bytes; at += PIECE_BYTES) {
        size_t length = bytes - at < PIECE_BYTES ? bytes - at : PIECE_BYTES;
        void *piece = memcpy((char *)cuda->staging + at, host + at, length);
        cudaError_t error = cudaSetDevice(cuda->device);
        if (!error) error = cudaMemcpyAsync(device + at, piece, length, cudaMemcpyHostToDevice, cuda->caller);
        if ((int)error > worst) worst = (int)error;
    }
    dc_cuda_check(cuda, (cudaError_t)worst);
    dc_cuda_check(cuda, cudaEventRecord(cuda->staged, cuda->caller));
}

dc_status dc_cuda_upload(dc_cuda *cuda, void *device, const void *host, size_t bytes) {
    dc_cuda_begin(cuda);
    if (is_worth_staging(cuda, host, bytes) && has_staging(cuda))
        for (size_t at = 0; at < bytes; at += STAGING_BYTES)
            stage(cuda, (char *)device + at, (const char *)host + at,
                  bytes - at < STAGING_BYTES ? bytes - at : STAGING_BYTES);
    else
        dc_cuda_check(cuda, cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, cuda->caller));
    return dc_cuda_end(cuda);
}
