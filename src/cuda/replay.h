/* A layer's pass is up to ten short kernels, which the host launches more slowly than the device runs them.
 * So a pass that keeps coming back with the same arguments is recorded as a CUDA graph, and launched as one. */
#ifndef DC_CUDA_REPLAY_H
#define DC_CUDA_REPLAY_H

#include "cuda/session.h"

#include <stdint.h>

typedef void (*dc_cuda_work)(dc_cuda *cuda, const void *arguments);

/* Everything that the launches of a piece of work depend on. */
typedef struct dc_cuda_key {
    uintptr_t words[21];
} dc_cuda_key;

/* Enqueues the work on the caller's stream. */
void dc_cuda_replay(dc_cuda *cuda, const dc_cuda_key *key, dc_cuda_work work, const void *arguments);

/* For when something that recordings point to goes away. */
void dc_cuda_forget_recordings(dc_cuda *cuda);

#endif
