/* A stand-in for CUDA and cuDNN, to preload before a GPU build of Darknet. It computes nothing. It tracks device
 * memory, and fails as the real runtime does on a bad free or an access out of range. Whatever is not here is stubbed
 * to succeed.
 *
 *   STAND_IN_CAPABILITY=75   the card's compute capability; 90 by default
 *   STAND_IN_NO_KERNELS=1    darkconv's kernels were not compiled for the card
 *   STAND_IN_TRACE=FILE      lists the kernels that are launched */
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* NOLINTBEGIN(misc-unused-parameters,clang-analyzer-unix.MallocSizeof): NVIDIA's signatures and opaque handles */

enum { MOST_BLOCKS = 1 << 16, MOST_KERNELS = 4096, PAGE = 4096 };
static const size_t DEVICE_BYTES = (size_t)16 << 30;

static _Thread_local cudaError_t last_error;

static cudaError_t fail(cudaError_t error, const char *who, const char *fault) {
    fprintf(stderr, "\nstand-in: %s %s\n", who, fault);
    last_error = error;
    return error;
}

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

/* Device memory. No address is handed out twice, so that every stale pointer shows. */

typedef struct block {
    char *start;
    size_t bytes;
    bool live;
} block;

static block blocks[MOST_BLOCKS];
static _Atomic int block_count;
static char *device;

/* Null for host memory. */
static block *block_at(const void *address) {
    const char *byte = address;
    if (!device || byte < device || byte >= device + DEVICE_BYTES) return NULL;
    int i = block_count - 1;
    while (blocks[i].start > byte) i--;
    return &blocks[i];
}

static cudaError_t check_range(const char *who, const void *address, size_t bytes) {
    if (bytes && !address) return fail(cudaErrorIllegalAddress, who, "uses a null pointer");
    const block *b = block_at(address);
    if (b && !b->live) return fail(cudaErrorInvalidValue, who, "uses freed memory");
    if (b && (const char *)address + bytes > b->start + b->bytes)
        return fail(cudaErrorInvalidValue, who, "runs past the end of a block");
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **address, size_t bytes) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static size_t used;
    pthread_mutex_lock(&lock);
    if (!device)
        device = mmap(NULL, DEVICE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (device == MAP_FAILED || block_count == MOST_BLOCKS || used + bytes > DEVICE_BYTES) abort();
    *address = device + used;
    blocks[block_count] = (block){.start = *address, .bytes = bytes, .live = true};
    block_count++;
    used += (bytes / PAGE + 2) * PAGE;
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

cudaError_t cudaFree(void *address) {
    if (!address) return cudaSuccess;
    block *b = block_at(address);
    if (!b || b->start != address || !b->live) return fail(cudaErrorInvalidValue, "cudaFree", "gets no live block");
    b->live = false;
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    if (check_range("a copy", to, bytes) || check_range("a copy", from, bytes)) return last_error;
    memmove(to, from, bytes);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpy(to, from, bytes, kind);
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    return check_range("cudaMemset", to, bytes);
}

cudaError_t cudaMallocHost(void **address, size_t bytes) {
    *address = calloc(1, bytes);
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned flags) { return cudaMallocHost(address, bytes); }

cudaError_t cudaFreeHost(void *address) {
    free(address);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *spare, size_t *total) {
    *spare = *total = DEVICE_BYTES;
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *address) {
    attributes->type = cudaMemoryTypeUnregistered;
    return cudaSuccess;
}

/* The card. */

static int capability(void) {
    const char *text = getenv("STAND_IN_CAPABILITY");
    return text ? (int)strtol(text, NULL, 10) : 90;
}

cudaError_t cudaGetDevice(int *index) {
    *index = 0;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int index) {
    *properties = (struct cudaDeviceProp){.name = "stand-in", .major = capability() / 10, .minor = capability() % 10};
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int index) {
    *value = 40;
    if (attribute == cudaDevAttrComputeCapabilityMajor) *value = capability() / 10;
    if (attribute == cudaDevAttrComputeCapabilityMinor) *value = capability() % 10;
    return cudaSuccess;
}

/* Streams, events and graphs: handles that are not null. */

#define MAKES_HANDLE(name, ...)                                                                                        \
    cudaError_t name(__VA_ARGS__) {                                                                                    \
        *handle = calloc(1, sizeof(size_t));                                                                           \
        return cudaSuccess;                                                                                            \
    }
MAKES_HANDLE(cudaStreamCreateWithFlags, cudaStream_t *handle, unsigned flags)
MAKES_HANDLE(cudaEventCreateWithFlags, cudaEvent_t *handle, unsigned flags)
MAKES_HANDLE(cudaStreamEndCapture, cudaStream_t stream, cudaGraph_t *handle)
MAKES_HANDLE(cudaGraphInstantiateWithFlags, cudaGraphExec_t *handle, cudaGraph_t graph, unsigned long long flags)

/* Kernels, through the calls that nvcc generates. */

static struct {
    const void *function;
    const char *name;
} kernels[MOST_KERNELS];
static int kernel_count;

static bool is_darkconvs(const void *function) {
    Dl_info info;
    return dladdr(function, &info) && strstr(info.dli_fname, "libdarkconv");
}

static cudaError_t find_code(const void *function) {
    if (is_darkconvs(function) && getenv("STAND_IN_NO_KERNELS")) last_error = cudaErrorNoKernelImageForDevice;
    return last_error;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
    *attributes = (struct cudaFuncAttributes){.ptxVersion = capability()};
    return find_code(function);
}

static FILE *trace(void) {
    static FILE *file;
    const char *path = getenv("STAND_IN_TRACE");
    if (!file) file = fopen(path ? path : "/dev/null", "w");
    return file;
}

/* Darknet's kernels over one array start with (count, factor). */
static cudaError_t run_over_array(const char *name, void **arguments, int target_argument) {
    int count = *(int *)arguments[0];
    float factor = *(float *)arguments[1];
    const float *target = *(float **)arguments[target_argument];
    fprintf(trace(), "%s %d %.9g %p\n", name, count, factor, (const void *)target);
    return check_range(name, target, count * sizeof *target);
}

static cudaError_t launch(const void *function, void **arguments) {
    const char *name = "";
    for (int i = 0; i < kernel_count; i++)
        if (kernels[i].function == function) name = kernels[i].name;
    if (strstr(name, "11scal_kernel")) return run_over_array("scal", arguments, 2);
    if (strstr(name, "11fill_kernel")) return run_over_array("fill", arguments, 2);
    if (strstr(name, "11axpy_kernel")) return run_over_array("axpy", arguments, 5);
    fprintf(trace(), "%s %s\n", is_darkconvs(function) ? "darkconv" : "darknet", name);
    return find_code(function);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the runtime's own names */
void __cudaRegisterFunction(void **module, const char *function, char *device_function, const char *name) {
    if (kernel_count == MOST_KERNELS) abort();
    kernels[kernel_count].function = function;
    kernels[kernel_count].name = name;
    kernel_count++;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
    *kernel = function;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 threads, void **arguments) {
    return launch(kernel, arguments);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 threads, void **arguments, size_t shared,
                             cudaStream_t stream) {
    return launch(function, arguments);
}

/* cuDNN. A tensor's descriptor holds its size, which is also the workspace that a convolution of it asks for. */

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensor) {
    *tensor = calloc(1, sizeof(size_t));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
    *(size_t *)tensor = (size_t)(type == CUDNN_DATA_HALF ? 2 : 4) * n * c * h * w;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t input,
                                                      cudnnFilterDescriptor_t filter, cudnnConvolutionDescriptor_t how,
                                                      cudnnTensorDescriptor_t output,
                                                      cudnnConvolutionFwdAlgo_t algorithm, size_t *bytes) {
    *bytes = *(size_t *)input;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t input,
                                      const void *x, cudnnFilterDescriptor_t filter, const void *w,
                                      cudnnConvolutionDescriptor_t how, cudnnConvolutionFwdAlgo_t algorithm,
                                      void *workspace, size_t bytes, const void *beta, cudnnTensorDescriptor_t output,
                                      void *y) {
    size_t used = *(size_t *)input;
    return check_range("cuDNN's workspace", workspace, used) ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBatchNormalizationBackward(cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha,
                                              const void *beta, const void *parameter_alpha, const void *parameter_beta,
                                              cudnnTensorDescriptor_t input, const void *x,
                                              cudnnTensorDescriptor_t gradient, const void *dy,
                                              cudnnTensorDescriptor_t result, void *dx,
                                              cudnnTensorDescriptor_t parameters, const void *scales, void *d_scales,
                                              void *d_biases, double epsilon, const void *mean, const void *variance) {
    fprintf(trace(), "add_bias_gradient %zu 1 %p\n", *(size_t *)parameters / sizeof(float), d_biases);
    return check_range("batch norm", x, *(size_t *)input) ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_SUCCESS;
}

#define FINDS_ONE_ALGORITHM(name, First, Second, Third, Result)                                                        \
    cudnnStatus_t name(cudnnHandle_t handle, First first, Second second, cudnnConvolutionDescriptor_t how,             \
                       Third third, int wanted, int *found, Result results[]) {                                        \
        *found = 1;                                                                                                    \
        memset(results, 0, sizeof *results);                                                                           \
        return CUDNN_STATUS_SUCCESS;                                                                                   \
    }
FINDS_ONE_ALGORITHM(cudnnGetConvolutionForwardAlgorithm_v7, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t,
                    cudnnTensorDescriptor_t, cudnnConvolutionFwdAlgoPerf_t)
FINDS_ONE_ALGORITHM(cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t,
                    cudnnTensorDescriptor_t, cudnnConvolutionBwdDataAlgoPerf_t)
FINDS_ONE_ALGORITHM(cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,
                    cudnnFilterDescriptor_t, cudnnConvolutionBwdFilterAlgoPerf_t)

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t *descriptor) {
    static char any;
    *descriptor = &any;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t wanted, int64_t *found, void *values) {
    *found = name == CUDNN_ATTR_ENGINEHEUR_RESULTS;
    return CUDNN_STATUS_SUCCESS;
}

/* NOLINTEND(misc-unused-parameters,clang-analyzer-unix.MallocSizeof) */
