/* CUDA copies ordinary host memory through a pinned buffer on one thread, at a fraction of the bus's speed.
 * Here a few threads fill the buffer, and each piece leaves as soon as it is there. */
#include "cuda/session.h"

#include "base/integers.h"
#include "base/parallel.h"

#include <string.h>

enum { PIECE_BYTES = 1 << 20, STAGING_BYTES = 64 << 20, LEAST_STAGED_BYTES = 4 << 20, MOST_THREADS = 8 };

static int thread_count(void) { return (int)dc_min(dc_default_threads(), MOST_THREADS); }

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

typedef struct upload {
    const dc_cuda *cuda;
    char *device;
    const char *host;
    size_t bytes;
    _Atomic cudaError_t *failure;
} upload;

static void stage_piece(const void *context, ptrdiff_t index) {
    const upload *u = context;
    size_t at = (size_t)index * PIECE_BYTES;
    size_t length = u->bytes - at < PIECE_BYTES ? u->bytes - at : PIECE_BYTES;
    void *piece = memcpy((char *)u->cuda->staging + at, u->host + at, length);
    cudaError_t error = cudaSetDevice(u->cuda->device);
    if (!error) error = cudaMemcpyAsync(u->device + at, piece, length, cudaMemcpyHostToDevice, u->cuda->caller);
    if (error) *u->failure = error;
}

static void stage(dc_cuda *cuda, char *device, const char *host, size_t bytes) {
    if (!dc_cuda_check(cuda, cudaEventSynchronize(cuda->staged))) return;
    _Atomic cudaError_t failure = cudaSuccess;
    upload u = {.cuda = cuda, .device = device, .host = host, .bytes = bytes, .failure = &failure};
    dc_parallel(thread_count(), (ptrdiff_t)((bytes + PIECE_BYTES - 1) / PIECE_BYTES), stage_piece, &u);
    dc_cuda_check(cuda, failure);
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
