/* The inside of a context, for the code that runs passes on it. */
#ifndef DC_CUDA_SESSION_H
#define DC_CUDA_SESSION_H

#include "cuda/context.h"
#include "cuda/kernels.h"

#include <cudnn.h>
#include <pthread.h>
#include <stdbool.h>

DC_BEGIN_DECLS

typedef struct dc_cuda_buffer {
    void *data;
    size_t bytes;
    bool captured; /* a graph that is not ours points into it, so it can never be freed */
} dc_cuda_buffer;

/* A pass enqueues on two lanes, so that small independent kernels overlap. */
typedef enum dc_cuda_lane { DC_MAIN_LANE, DC_SIDE_LANE, DC_LANE_COUNT } dc_cuda_lane;

struct dc_cuda {
    dc_cuda *next;
    int device, multiprocessors;
    pthread_mutex_t lock;
    cudaStream_t caller, recorder, lanes[DC_LANE_COUNT];
    cudaEvent_t signal;
    cudnnHandle_t cudnn;
    dc_cuda_buffer tensors, sums, workspaces[DC_LANE_COUNT];
    void *staging;             /* pinned host memory for uploads */
    cudaEvent_t staged;        /* the last upload has left it */
    void *routes, *recordings; /* tsearch() trees */
    size_t route_count, recording_count;

    /* The pass in progress. Its first failure sticks, and later steps do nothing. */
    dc_status status;
    const char *failure;
    bool caller_captures;
    enum cudaStreamCaptureMode capture_mode;
};

/* Every pass runs between these two. They hold the context's lock. */
void dc_cuda_begin(dc_cuda *cuda);
dc_status dc_cuda_end(dc_cuda *cuda);

/* Each notes a failure, and returns whether the pass is still sound. */
bool dc_cuda_check(dc_cuda *cuda, cudaError_t error);
bool dc_cudnn_check(dc_cuda *cuda, cudnnStatus_t error);
bool dc_cuda_fail(dc_cuda *cuda, dc_status status, const char *failure);

/* Makes the buffer at least this large. One that has to grow comes back as zeros. */
bool dc_cuda_reserve(dc_cuda *cuda, dc_cuda_buffer *buffer, size_t bytes);

/* Later work on `lane` waits for what the other lane has been given so far. */
void dc_cuda_wait(dc_cuda *cuda, dc_cuda_lane lane);

static inline dc_cuda_queue dc_cuda_queue_of(const dc_cuda *cuda, dc_cuda_lane lane) {
    dc_cuda_queue queue = {cuda->lanes[lane], cuda->multiprocessors, (dc_cuda_sums *)cuda->sums.data};
    return queue;
}

DC_END_DECLS

#endif
