/* What the tests that need a GPU share. */
#ifndef DC_TEST_CUDA_DEVICE_H
#define DC_TEST_CUDA_DEVICE_H

#include "support/support.h"

#include <cuda_runtime_api.h>

#define ck_cuda(call) ck_assert_str_eq(cudaGetErrorName(call), "cudaSuccess")

/* Call from test_suite(): skips the program if there is no GPU. Leaves CUDA unopened, which a fork needs. */
void require_gpu(void);

/* Both wait for the device. The caller frees the host copy. */
void push(float *device, const float *host, size_t count);
float *pull(const float *device, size_t count);

/* Seeded, uniform in [low, high). */
float uniform(float low, float high);
float *uniform_array(size_t count, float low, float high);

#endif
