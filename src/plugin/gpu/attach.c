/* Takes over the GPU passes of a network, and says which. */
#include "plugin/gpu/gpu.h"

dc_cuda *dc_gpu_context(void) {
    dc_cuda *cuda = dc_cuda_context(dc_gpu_stream());
    if (!cuda) dc_fatal("out of memory");
    return cuda;
}

void dc_gpu_follow_streams(const layer *l) {
    if (l->stream >= 0) DC_STOCK(switch_stream)(l->stream);
    if (l->wait_stream_id >= 0) DC_STOCK(wait_stream)(l->wait_stream_id);
}

/* Darknet does not record it, but only a network for inference has convolutions that are neither frozen nor trained. */
bool dc_gpu_trains(const network *net) {
    for (const layer *l = net->layers; l < net->layers + net->n; l++)
        if (l->type == CONVOLUTIONAL && !l->onlyforward) return l->train;
    return true;
}

void dc_gpu_attach(network *net) {
    if (net->n < 1 || !dc_host_on_gpu(&net->layers[0]) || !dc_gpu_enabled()) return;
    int total = 0, ours = 0;
    for (int i = 0; i < net->n; i++) {
        layer *l = &net->layers[i];
        if (l->type == CONVOLUTIONAL) {
            const char *obstacle = dc_gpu_obstacle(l, net);
            if (obstacle) dc_notice(DC_GPU_OBSTACLE_NOTICE, obstacle);
            if (!obstacle) dc_gpu_adopt_convolution(net, i);
            total++, ours += dc_gpu_owns(l);
        } else if (l->type == YOLO) {
            dc_gpu_adopt_yolo(net, i);
        } else if (l->type == CONNECTED || l->type == LOCAL) {
            dc_gpu_adopt_connected(net, i);
        } else {
            dc_gpu_adopt_other(net, i);
        }
    }
    dc_gpu_plan_deltas(net);
    dc_gpu_fit(net);
    dc_notice("took over %d of %d convolutional layers on the GPU (%s)", ours, total,
              dc_gpu_precision() == DC_CUDA_BF16 ? "bf16" : "TF32");
}
