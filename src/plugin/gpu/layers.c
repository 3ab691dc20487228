/* The passes of other layers that are slow in stock. They compute the same, on the same buffers. */
#include "cuda/layers.h"
#include "plugin/gpu/gpu.h"

dc_gpu_pass forward_route_layer_gpu, forward_avgpool_layer_gpu, backward_maxpool_layer_gpu,
    backward_scale_channels_layer_gpu, backward_shortcut_layer_gpu;
void gradient_array_ongpu(float *output, int count, ACTIVATION activation, float *delta);

static void require(cudaError_t error, const network_state *state) {
    dc_gpu_require_cuda(error, &state->net, state->index);
}

/* Stock launches a kernel for each image of each source. */
static void route(const layer *l, const network_state *state, bool forward) {
    for (int i = 0, offset = 0; i < l->n; i++) {
        const layer *source = &state->net.layers[l->input_layers[i]];
        int whole = l->input_sizes[i], part = whole / l->groups, first = part * l->group_id;
        if (forward)
            require(dc_cuda_copy_rows(dc_gpu_stream(), (dc_cuda_rows){l->batch, part, whole, l->outputs},
                                      source->output_gpu + first, l->output_gpu + offset, DC_OVERWRITE),
                    state);
        else if (source->delta_gpu)
            require(dc_cuda_copy_rows(dc_gpu_stream(), (dc_cuda_rows){l->batch, part, l->outputs, whole},
                                      l->delta_gpu + offset, source->delta_gpu + first,
                                      dc_gpu_delta_mode(state, l->input_layers[i], source->delta_gpu)),
                    state);
        offset += part;
    }
}

static void route_forward(layer l, network_state state) {
    dc_gpu_follow_streams(&l);
    route(&l, &state, true);
}

static void route_backward(layer l, network_state state) { route(&l, &state, false); }

static void shortcut_backward(layer l, network_state state) {
    int count = l.batch * l.outputs, from = l.input_layers[0];
    float *from_delta = state.net.layers[from].delta_gpu;
    DC_STOCK(gradient_array_ongpu)(l.output_gpu, count, l.activation, l.delta_gpu);
    require(dc_cuda_fan_out(dc_gpu_stream(), count, l.delta_gpu, state.delta,
                            dc_gpu_delta_mode(&state, state.index - 1, state.delta), from_delta,
                            dc_gpu_delta_mode(&state, from, from_delta)),
            &state);
}

static bool is_plain_sum(const layer *l, const network *net) {
    const layer *source = &net->layers[l->input_layers[0]];
    return l->n == 1 && !l->nweights && source->outputs == l->outputs && source->out_c == l->out_c &&
           l->activation != SWISH && l->activation != MISH;
}

bool dc_gpu_covers_its_sources(const layer *l) {
    return l->backward_gpu == shortcut_backward || (l->backward_gpu == route_backward && l->groups == 1);
}

/* Stock gives each plane a single thread. */
static void avgpool_forward(layer l, network_state state) {
    require(dc_cuda_average(dc_gpu_stream(), l.batch * l.c, l.h * l.w, state.input, l.output_gpu), &state);
}

static void avgpool_backward(layer l, network_state state) {
    if (state.delta)
        require(dc_cuda_average_backward(dc_gpu_stream(), l.batch * l.c, l.h * l.w, l.delta_gpu, state.delta), &state);
}

/* Stock has each input search every window that could have chosen it. */
static void maxpool_backward(layer l, network_state state) {
    if (state.delta)
        require(dc_cuda_scatter_add(dc_gpu_stream(), l.batch * l.outputs, l.indexes_gpu, l.delta_gpu, state.delta),
                &state);
}

/* Stock adds to each scale's delta atomically from every warp of its plane. */
static void scale_channels_backward(layer l, network_state state) {
    const layer *source = &state.net.layers[l.index];
    require(dc_cuda_scale_backward(dc_gpu_stream(), l.batch * l.out_c, l.out_h * l.out_w, source->output_gpu,
                                   state.input, l.delta_gpu, source->delta_gpu, state.delta),
            &state);
}

void dc_gpu_adopt_other(network *net, int index) {
    layer *l = &net->layers[index];
    if (l->backward_gpu == DC_STOCK(backward_shortcut_layer_gpu) && is_plain_sum(l, net))
        l->backward_gpu = shortcut_backward;
    if (l->forward_gpu == DC_STOCK(forward_route_layer_gpu))
        l->forward_gpu = route_forward, l->backward_gpu = route_backward;
    if (l->forward_gpu == DC_STOCK(forward_avgpool_layer_gpu))
        l->forward_gpu = avgpool_forward, l->backward_gpu = avgpool_backward;
    if (l->backward_gpu == DC_STOCK(backward_maxpool_layer_gpu) && !l->antialiasing && !l->maxpool_zero_nonmax)
        l->backward_gpu = maxpool_backward;
    if (l->backward_gpu == DC_STOCK(backward_scale_channels_layer_gpu) && !l->scale_wh && l->activation == LINEAR)
        l->backward_gpu = scale_channels_backward;
}
