/* What the current device can run. */
#include "cuda/layers.h"
#include "plugin/gpu/gpu.h"

enum { REMEMBERED_DEVICES = 64, TURING = 75 };

static int current_device(void) {
    int device = 0;
    cudaGetDevice(&device);
    return device;
}

int dc_gpu_capability(void) {
    int major = 0, minor = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, current_device());
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, current_device());
    return 10 * major + minor;
}

static bool probe(void) {
    cudaError_t error = dc_cuda_find_kernels();
    if (error == cudaSuccess) return true;
    int capability = dc_gpu_capability();
    char advice[96] = "";
    if (capability >= TURING)
        snprintf(advice, sizeof advice, ". Build darkconv with -DCMAKE_CUDA_ARCHITECTURES=%d to use it", capability);
    dc_notice("the plugin has no kernels for this GPU (compute capability %d.%d), so its passes are stock's%s",
              capability / 10, capability % 10, advice);
    return false;
}

bool dc_gpu_enabled(void) {
    static _Atomic enum { UNKNOWN, USABLE, UNUSABLE } devices[REMEMBERED_DEVICES];
    if (!dc_plugin_enabled()) return false;
    int device = current_device();
    if (device >= REMEMBERED_DEVICES) return probe();
    if (devices[device] == UNKNOWN) devices[device] = probe() ? USABLE : UNUSABLE;
    return devices[device] == USABLE;
}
