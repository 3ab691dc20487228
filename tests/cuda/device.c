#include "cuda/device.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void require_gpu(void) {
    int devices = 0, status = 1;
    pid_t child = fork();
    if (child == 0) _exit(cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0 ? 0 : 1);
    if (waitpid(child, &status, 0) != child || status != 0) test_skip("there is no CUDA device");
}

void push(float *device, const float *host, size_t count) {
    ck_cuda(cudaDeviceSynchronize());
    ck_cuda(cudaMemcpy(device, host, count * sizeof *host, cudaMemcpyHostToDevice));
    ck_cuda(cudaDeviceSynchronize());
}

float *pull(const float *device, size_t count) {
    float *host = malloc(count * sizeof *host);
    ck_cuda(cudaDeviceSynchronize());
    ck_cuda(cudaMemcpy(host, device, count * sizeof *host, cudaMemcpyDeviceToHost));
    return host;
}

float uniform(float low, float high) { return low + (high - low) * (float)(lrand48() >> 8) / (1 << 23); }

float *uniform_array(size_t count, float low, float high) {
    float *values = malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = uniform(low, high);
    return values;
}
