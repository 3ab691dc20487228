/* Hooks on how Darknet allocates and uploads device memory, and what we say when there is none left. */
#include "plugin/gpu/gpu.h"

static _Noreturn void out_of_memory(const network *net, int index) {
    size_t spare = 0, total = 0;
    cudaMemGetInfo(&spare, &total);
    char place[64] = "the network's input and workspace", advice[128] = "raise subdivisions in [net]";
    if (index >= 0) snprintf(place, sizeof place, "layer %d", index);
    if (net && net->batch > 1)
        snprintf(advice, sizeof advice, "raise subdivisions in [net] from %d to %d or more", net->subdivisions,
                 2 * net->subdivisions);
    dc_fatal("%s: out of GPU memory (%zu of %zu MB are free); %s, or lower width and height", place, spare >> 20,
             total >> 20, advice);
}

void dc_gpu_require(dc_cuda *cuda, dc_status status, const network *net, int index) {
    if (status == DC_NO_MEMORY) out_of_memory(net, index);
    if (status != DC_OK) dc_fatal("layer %d, on the GPU: %s", index, dc_cuda_failure(cuda));
}

void dc_gpu_require_cuda(cudaError_t error, const network *net, int index) {
    if (error == cudaErrorMemoryAllocation) out_of_memory(net, index);
    if (error != cudaSuccess) dc_fatal("layer %d, on the GPU: %s", index, cudaGetErrorString(error));
}

/* The network inside resize_network(), whose layers keep their old sizes until their turn is over. */
static _Thread_local struct {
    const network *net;
    int *old_outputs;
} resizing;

static int layer_being_resized(void) {
    const network *net = resizing.net;
    int index = net->n;
    while (index > 0 && net->layers[index - 1].outputs == resizing.old_outputs[index - 1]) index--;
    while (index < net->n && net->layers[index].out_w * net->layers[index].out_h <= 1) index++; /* never changes */
    return index < net->n ? index : -1;
}

static void *allocate_or_explain(size_t bytes) {
    void *array = NULL;
    cudaError_t error = cudaMalloc(&array, bytes);
    if (error) dc_gpu_require_cuda(error, resizing.net, resizing.net ? layer_being_resized() : dc_layer_being_parsed());
    return array;
}

DC_HOOK(float *, cuda_make_array, (float *initial, size_t count)) {
    if (!dc_plugin_enabled() || count == 0) return DC_STOCK(cuda_make_array)(initial, count);
    float *array = allocate_or_explain(count * sizeof *array);
    if (initial)
        dc_gpu_require_cuda(cudaMemcpyAsync(array, initial, count * sizeof *array, cudaMemcpyDefault, dc_gpu_stream()),
                            NULL, dc_layer_being_parsed());
    return array;
}

DC_HOOK(int *, cuda_make_int_array, (size_t count)) {
    return dc_plugin_enabled() ? allocate_or_explain(count * sizeof(int)) : DC_STOCK(cuda_make_int_array)(count);
}

void dc_gpu_release(float **array) {
    if (*array) DC_STOCK(cuda_free)(*array);
    *array = NULL;
}

/* Stock gives these layers a delta even for inference, and a head a running average that only its video demo reads. */
static void release_idle_buffers(network *net) {
    bool trains = dc_gpu_trains(net);
    for (layer *l = net->layers; l < net->layers + net->n; l++) {
        bool joins = l->type == ROUTE || l->type == UPSAMPLE || l->type == SCALE_CHANNELS || l->type == YOLO;
        if (joins && !trains) dc_gpu_release(&l->delta_gpu);
        if (l->type == YOLO && trains && l->mean_alpha == 0) dc_gpu_release(&l->output_avg_gpu);
    }
}

static void trim_workspace(network *net) {
    size_t whole = 0, needed = 0;
    for (const layer *l = net->layers; l < net->layers + net->n; l++) {
        if (l->workspace_size > whole) whole = l->workspace_size;
        if (l->workspace_size > needed && !dc_gpu_owns(l)) needed = l->workspace_size;
        if (l->antialiasing && l->input_layer->workspace_size > needed) needed = l->input_layer->workspace_size;
    }
    if (needed == whole) return;
    DC_STOCK(cuda_free)(net->workspace);
    net->workspace = allocate_or_explain(needed + sizeof(float));
}

void dc_gpu_fit(network *net) {
    dc_gpu_fit_convolutions(net);
    release_idle_buffers(net);
    if (net->workspace) trim_workspace(net);
}

int resize_network(network *net, int w, int h);

/* A frozen layer has a delta if a later one reads it, but stock resizes only the deltas of layers that it trains. */
static int resize_with_frozen_deltas(network *net, int w, int h) {
    bool *frozen = dc_reallocate(NULL, net->n * sizeof *frozen, 0);
    for (int i = 0; i < net->n; i++) {
        layer *l = &net->layers[i];
        frozen[i] = l->onlyforward && !l->train && l->delta_gpu;
        if (frozen[i]) l->train = true;
    }
    int result = DC_STOCK(resize_network)(net, w, h);
    for (int i = 0; i < net->n; i++)
        if (frozen[i]) net->layers[i].train = false;
    free(frozen);
    return result;
}

/* Stock allocates its own buffers afresh, so ours make room first. */
DC_HOOK(int, resize_network, (network * net, int w, int h)) {
    if (!dc_plugin_enabled() || net->n < 1 || !dc_host_on_gpu(&net->layers[0]))
        return DC_STOCK(resize_network)(net, w, h);
    DC_STOCK(cuda_set_device)(net->gpu_index);
    if (!dc_gpu_enabled()) return DC_STOCK(resize_network)(net, w, h);
    dc_gpu_release_convolutions(net);
    dc_cuda_trim(dc_gpu_context());

    resizing.net = net;
    resizing.old_outputs = dc_reallocate(NULL, net->n * sizeof(int), 0);
    for (int i = 0; i < net->n; i++) resizing.old_outputs[i] = net->layers[i].outputs;
    int result = resize_with_frozen_deltas(net, w, h);
    free(resizing.old_outputs);
    resizing.net = NULL;

    dc_gpu_fit(net);
    return result;
}

DC_HOOK(void, cuda_push_array, (float *device, float *host, size_t count)) {
    if (!dc_gpu_enabled()) return DC_STOCK(cuda_push_array)(device, host, count);
    dc_cuda *cuda = dc_gpu_context();
    if (dc_cuda_upload(cuda, device, host, count * sizeof *host) != DC_OK)
        dc_fatal("cannot copy to the GPU: %s", dc_cuda_failure(cuda));
}
