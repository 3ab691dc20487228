/* The [yolo] layer without stock's round trip, which copies the head to the host, and its deltas back. */
#include "cuda/yolo.h"
#include "engine/ops/yolo.h"
#include "plugin/adapter/describe.h"
#include "plugin/adapter/yolo.h"
#include "plugin/gpu/gpu.h"

dc_gpu_pass forward_yolo_layer_gpu;

static bool is_covered(const dc_host_layer *l, const dc_host_network *net, const network_state *state) {
    if (!state->truth) return false;
    size_t count = (size_t)l->batch * l->truths;
    float *truth = dc_reallocate(NULL, count * sizeof *truth, state->index);
    DC_STOCK(cuda_pull_array)(state->truth, truth, count);
    bool covered = dc_yolo_covers_options(l, net) && dc_yolo_covers_labels(l, truth);
    free(truth);
    if (!covered)
        dc_notice("the [yolo] loss stays with stock Darknet where it has an option, or a batch has a label, "
                  "that ours does not cover");
    return covered;
}

static void forward(layer l, network_state state) {
    dc_host_layer head;
    dc_host_network net;
    dc_host_read_layer(&l, &head);
    dc_host_read_network(&state.net, &net);
    bool learning = state.train && !l.onlyforward;
    if (learning ? !is_covered(&head, &net, &state) : l.mean_alpha != 0)
        return DC_STOCK(forward_yolo_layer_gpu)(l, state);

    dc_description description;
    dc_describe_layer(&head, dc_input_shape(&head), &description);
    dc_yolo yolo =
        dc_yolo_from(&description, (dc_shape){.c = state.net.c, .h = state.net.h, .w = state.net.w}, l.batch);
    dc_gpu_require_cuda(dc_cuda_yolo_activate(dc_gpu_stream(), &yolo, l.scale_x_y, state.input, l.output_gpu),
                        &state.net, state.index);
    if (!learning) return DC_STOCK(cuda_pull_array_async)(l.output_gpu, l.output, (size_t)l.batch * l.outputs);

    dc_cuda *cuda = dc_gpu_context();
    dc_yolo_totals totals;
    dc_status status =
        dc_cuda_yolo_loss(cuda, &yolo, l.output_gpu, (const dc_truth *)state.truth, l.delta_gpu, &totals);
    dc_gpu_require(cuda, status, &state.net, state.index);
    *l.cost = dc_yolo_cost(&yolo, totals, l.show_details);
    dc_yolo_report(&head, &net, state.index, totals);
}

/* Embeddings and [contrastive] read what stock's loss leaves on the host. */
static bool feeds_the_host(const network *net, const layer *head) {
    for (int i = 0; i < net->n; i++)
        if (net->layers[i].type == CONTRASTIVE) return true;
    return head->embedding_output != NULL;
}

void dc_gpu_adopt_yolo(network *net, int index) {
    layer *l = &net->layers[index];
    if (l->forward_gpu == DC_STOCK(forward_yolo_layer_gpu) && !feeds_the_host(net, l)) l->forward_gpu = forward;
}
