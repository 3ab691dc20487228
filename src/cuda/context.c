#include "cuda/replay.h"
#include "cuda/session.h"

#include <stdlib.h>

dc_cuda *dc_cuda_context(cudaStream_t stream) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static dc_cuda *contexts;
    int device = 0;
    cudaGetDevice(&device); /* Without a device, the first pass says why. */
    pthread_mutex_lock(&lock);
    dc_cuda *cuda = contexts;
    while (cuda && (cuda->device != device || cuda->caller != stream)) cuda = cuda->next;
    if (!cuda && (cuda = malloc(sizeof *cuda))) {
        *cuda = (dc_cuda){.next = contexts, .device = device, .caller = stream, .lanes = {stream}};
        pthread_mutex_init(&cuda->lock, NULL);
        contexts = cuda;
    }
    pthread_mutex_unlock(&lock);
    return cuda;
}

const char *dc_cuda_failure(const dc_cuda *cuda) { return cuda->failure ? cuda->failure : "no error"; }

bool dc_cuda_fail(dc_cuda *cuda, dc_status status, const char *failure) {
    if (cuda->status == DC_OK) cuda->status = status, cuda->failure = failure;
    return false;
}

bool dc_cuda_check(dc_cuda *cuda, cudaError_t error) {
    if (error == cudaSuccess) return cuda->status == DC_OK;
    return dc_cuda_fail(cuda, error == cudaErrorMemoryAllocation ? DC_NO_MEMORY : DC_UNSUPPORTED,
                        cudaGetErrorString(error));
}

bool dc_cudnn_check(dc_cuda *cuda, cudnnStatus_t error) {
    if (error == CUDNN_STATUS_SUCCESS) return cuda->status == DC_OK;
    /* cuDNN has many names for a kernel that it found no room to load, so ask the device. */
    size_t spare = 0, total = 0;
    bool full = cudaMemGetInfo(&spare, &total) == cudaSuccess && spare < (size_t)64 << 20;
    return dc_cuda_fail(cuda, full ? DC_NO_MEMORY : DC_UNSUPPORTED, cudnnGetErrorString(error));
}

static void make_stream(dc_cuda *cuda, cudaStream_t *stream) {
    if (!*stream) dc_cuda_check(cuda, cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
}

static void open_device(dc_cuda *cuda) {
    dc_cuda_check(cuda, cudaDeviceGetAttribute(&cuda->multiprocessors, cudaDevAttrMultiProcessorCount, cuda->device));
    make_stream(cuda, &cuda->recorder);
    make_stream(cuda, &cuda->lanes[DC_SIDE_LANE]);
    if (cuda->status == DC_OK) dc_cuda_check(cuda, cudaEventCreateWithFlags(&cuda->signal, cudaEventDisableTiming));
}

void dc_cuda_begin(dc_cuda *cuda) {
    pthread_mutex_lock(&cuda->lock);
    cuda->status = DC_OK;
    /* The caller may be capturing a graph, which would otherwise forbid us to allocate. */
    cuda->capture_mode = cudaStreamCaptureModeRelaxed;
    dc_cuda_check(cuda, cudaThreadExchangeStreamCaptureMode(&cuda->capture_mode));
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    dc_cuda_check(cuda, cudaStreamIsCapturing(cuda->caller, &capture));
    cuda->caller_captures = capture != cudaStreamCaptureStatusNone;
    if (!cuda->signal) open_device(cuda);
}

dc_status dc_cuda_end(dc_cuda *cuda) {
    dc_cuda_check(cuda, cudaGetLastError());
    cudaThreadExchangeStreamCaptureMode(&cuda->capture_mode);
    dc_status status = cuda->status;
    pthread_mutex_unlock(&cuda->lock);
    return status;
}

static void release(dc_cuda *cuda, dc_cuda_buffer *buffer) {
    dc_cuda_forget_recordings(cuda);
    if (buffer->data && !buffer->captured) dc_cuda_check(cuda, cudaFree(buffer->data));
    *buffer = (dc_cuda_buffer){0};
}

static void grow(dc_cuda *cuda, dc_cuda_buffer *buffer, size_t bytes) {
    /* Freeing waits for the device, which a capture forbids. Doubling bounds what is abandoned instead. */
    buffer->captured |= cuda->caller_captures;
    if (buffer->captured && bytes < 2 * buffer->bytes) bytes = 2 * buffer->bytes;
    release(cuda, buffer);
    if (!dc_cuda_check(cuda, cudaMalloc(&buffer->data, bytes))) return;
    buffer->bytes = bytes;
    dc_cuda_check(cuda, cudaMemsetAsync(buffer->data, 0, bytes, cuda->recorder));
    dc_cuda_check(cuda, cudaStreamSynchronize(cuda->recorder));
}

bool dc_cuda_reserve(dc_cuda *cuda, dc_cuda_buffer *buffer, size_t bytes) {
    if (cuda->status == DC_OK && bytes > buffer->bytes) grow(cuda, buffer, bytes);
    buffer->captured |= cuda->caller_captures;
    return cuda->status == DC_OK;
}

void dc_cuda_wait(dc_cuda *cuda, dc_cuda_lane lane) {
    dc_cuda_check(cuda, cudaEventRecord(cuda->signal, cuda->lanes[lane == DC_MAIN_LANE ? DC_SIDE_LANE : DC_MAIN_LANE]));
    dc_cuda_check(cuda, cudaStreamWaitEvent(cuda->lanes[lane], cuda->signal, 0));
}

void *dc_cuda_scratch(dc_cuda *cuda, size_t bytes) {
    dc_cuda_begin(cuda);
    void *data = dc_cuda_reserve(cuda, &cuda->tensors, bytes ? bytes : 1) ? cuda->tensors.data : NULL;
    dc_cuda_end(cuda);
    return data;
}

void dc_cuda_trim(dc_cuda *cuda) {
    dc_cuda_begin(cuda);
    dc_cuda_buffer *buffers[] = {&cuda->tensors, &cuda->workspaces[DC_MAIN_LANE], &cuda->workspaces[DC_SIDE_LANE]};
    for (size_t i = 0; i < sizeof buffers / sizeof(void *); i++)
        if (!buffers[i]->captured) release(cuda, buffers[i]);
    dc_cuda_end(cuda);
}
