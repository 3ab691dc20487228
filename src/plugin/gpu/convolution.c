/* Darknet's convolutional layer, on cuda/block.h. */
#include "cuda/layers.h"
#include "plugin/gpu/gpu.h"

dc_gpu_pass forward_convolutional_layer_gpu, backward_convolutional_layer_gpu;
void update_convolutional_layer_gpu(layer l, int batch, float rate, float momentum, float decay, float loss_scale);

enum { AMPERE = 80 };
static const char IN_FP16[] = "that CUDNN_HALF runs in FP16";

typedef struct conv_state {
    dc_cuda_precision precision;
    bool keeps_input;
    size_t saved_bytes;
} conv_state;

/* Fields that a convolution of ours has no other use for, and that Darknet frees with the layer. */
#define STATE_FIELD(l) ((l)->cweights)
#define SAVED(l) ((l)->squared_gpu)

static conv_state *state_of(const layer *l) { return (conv_state *)STATE_FIELD(l); }

bool dc_gpu_owns(const layer *l) { return dc_conv_is_ours(l) && state_of(l); }

dc_cuda_precision dc_gpu_precision(void) {
    return dc_setting_is("DARKCONV_GPU_PRECISION", "bf16") ? DC_CUDA_BF16 : DC_CUDA_TF32;
}

/* The convolutions that a CUDNN_HALF build runs in FP16, which our TF32 is unlikely to beat. */
static bool stock_uses_fp16(const layer *l, const network *net, bool training) {
    if (!net->cudnn_half || dc_gpu_precision() == DC_CUDA_BF16 || (training && net->loss_scale == 1)) return false;
    return l->index > 0 && l->groups == 1 && l->size > 1 && l->c % 8 == 0 && l->n % 8 == 0;
}

const char *dc_gpu_obstacle(const layer *l, const network *net) {
    if (!dc_conv_is_ours(l)) return "with binary or xnor";
    if (l->activation >= NORM_CHAN) return "with normalize_channels";
    if (l->batch_normalize == 2) return "with cbn";
    if (l->antialiasing) return "with antialiasing";
    if (l->assisted_excitation) return "with assisted_excitation";
    if (l->coordconv) return "with coordconv";
    if (l->dilation > 1 && 2 * l->pad != l->size - 1) return "with dilation and a padding other than size/2";
    if (net->try_fix_nan) return "with try_fix_nan";
    if (net->optimized_memory) return "with optimized_memory";
    if (net->adversarial_lr != 0) return "with adversarial_lr";
    /* We convolve channels-last, which in float32 pays only with TF32 tensor cores. */
    if (dc_gpu_capability() < AMPERE) return "on a card from before Ampere";
    if (stock_uses_fp16(l, net, dc_gpu_trains(net))) return IN_FP16;
    return NULL;
}

static dc_cuda_layer describe(const layer *l, const network *net, int index) {
    const conv_state *state = state_of(l);
    int padding = l->pad * l->dilation;
    dc_cuda_layer out = {
        .shape = {l->batch, l->c, l->h, l->w, l->n, l->groups, l->size, l->size, l->stride_y, l->stride_x, padding,
                  padding, l->dilation},
        .precision = state->precision,
        .block = {.weights = l->weights_gpu, .biases = l->biases_gpu},
        .keeps_input = state->keeps_input,
        .saved = SAVED(l),
        .idle = dc_gpu_idle_delta(net, index),
    };
    dc_host_layer mirror;
    dc_host_read_layer(l, &mirror);
    out.block.activation = mirror.activation;
    if (l->batch_normalize) {
        out.block.scales = l->scales_gpu;
        out.block.rolling_mean = l->rolling_mean_gpu, out.block.rolling_variance = l->rolling_variance_gpu;
        out.block.rolling_rate = 0.01F; /* Darknet's, on a GPU */
    }
    return out;
}

static void allocate(float **array, size_t bytes, const network_state *state) {
    dc_gpu_release(array);
    dc_gpu_require_cuda(cudaMalloc((void **)array, bytes), &state->net, state->index);
}

/* A pass gets a copy of its layer. */
static layer *original_of(const layer *l, const network_state *state) {
    layer *original = &state->net.layers[state->index];
    if (state_of(original) != state_of(l)) dc_fatal("layer %d was run with another layer's index", l->index);
    return original;
}

static size_t output_bytes(const layer *l) { return (size_t)l->batch * l->outputs * sizeof(float); }

static bool stock_keeps_argument(const layer *l) {
    return l->activation == SWISH || l->activation == MISH || l->activation == HARD_MISH;
}

/* A program can turn net.adversarial on, or run inference, at any time. So stock's pass gets back what we took. */
static void run_stock(dc_gpu_pass *pass, const layer *l, network_state state) {
    layer *original = original_of(l, &state);
    bool training = l->train && state.train;
    if (training && l->batch_normalize && !l->x_gpu) allocate(&original->x_gpu, output_bytes(l), &state);
    if (training && stock_keeps_argument(l) && !l->activation_input_gpu)
        allocate(&original->activation_input_gpu, output_bytes(l), &state);
    dc_cuda *cuda = dc_gpu_context();
    state.workspace = dc_cuda_scratch(cuda, l->workspace_size);
    dc_gpu_require(cuda, state.workspace ? DC_OK : DC_NO_MEMORY, &state.net, state.index);
    pass(*original, state);
}

static void forward(layer l, network_state state) {
    bool in_fp16 = !state.train && stock_uses_fp16(&l, &state.net, false);
    if (in_fp16) dc_notice(DC_GPU_OBSTACLE_NOTICE, IN_FP16);
    if (state.net.adversarial || in_fp16) return run_stock(DC_STOCK(forward_convolutional_layer_gpu), &l, state);
    dc_gpu_follow_streams(&l);
    dc_cuda *cuda = dc_gpu_context();
    dc_cuda_layer ours = describe(&l, &state.net, state.index);
    if (!state.train || !l.train)
        return dc_gpu_require(cuda, dc_cuda_infer(cuda, &ours, state.input, l.output_gpu), &state.net, state.index);

    dc_gpu_excuse_next_deltas(&state);
    size_t bytes = dc_cuda_saved_bytes(cuda, &ours);
    if (bytes > state_of(&l)->saved_bytes) {
        layer *original = original_of(&l, &state);
        allocate(&SAVED(original), bytes, &state);
        state_of(&l)->saved_bytes = bytes;
        ours.saved = SAVED(original);
    }
    dc_gpu_require(cuda, dc_cuda_forward(cuda, &ours, state.input, l.output_gpu), &state.net, state.index);
}

static void backward(layer l, network_state state) {
    if (state.net.adversarial) return run_stock(DC_STOCK(backward_convolutional_layer_gpu), &l, state);
    dc_cuda *cuda = dc_gpu_context();
    dc_cuda_layer ours = describe(original_of(&l, &state), &state.net, state.index);
    if (dc_cuda_saved_bytes(cuda, &ours) > state_of(&l)->saved_bytes)
        dc_fatal("layer %d: a backward pass needs a forward pass in training mode before it", state.index);
    dc_block_gradients gradients = {l.train_only_bn ? NULL : l.weight_updates_gpu, l.bias_updates_gpu,
                                    l.scale_updates_gpu};
    dc_status status = dc_cuda_backward(cuda, &ours, state.input, l.delta_gpu, &gradients, state.delta,
                                        dc_gpu_delta_mode(&state, state.index - 1, state.delta));
    dc_gpu_require(cuda, status, &state.net, state.index);
}

static void update(layer l, int batch, float rate, float momentum, float decay, float loss_scale) {
    if (l.share_layer) return; /* The owner of the weights updates them, once. */
    if (l.adam || l.deform || l.grad_centr || l.reverse != 0)
        return DC_STOCK(update_convolutional_layer_gpu)(l, batch, rate, momentum, decay, loss_scale);
    dc_sgd sgd = {rate * l.learning_rate_scale / loss_scale, momentum, decay * loss_scale, batch};
    dc_cuda_parameters parameters = {
        l.weights_gpu, l.biases_gpu, l.scales_gpu, {l.weight_updates_gpu, l.bias_updates_gpu, l.scale_updates_gpu},
        l.nweights,    l.n,          l.clip};
    dc_gpu_require_cuda(dc_cuda_update(dc_gpu_stream(), sgd, parameters), NULL, l.index);
}

void dc_gpu_adopt_convolution(network *net, int index) {
    layer *l = &net->layers[index];
    if (l->forward_gpu != DC_STOCK(forward_convolutional_layer_gpu)) return;
    conv_state *state = dc_reallocate(NULL, sizeof *state, index);
    *state = (conv_state){.precision = dc_gpu_precision()};
    STATE_FIELD(l) = (char *)state;
    l->forward_gpu = forward, l->backward_gpu = backward, l->update_gpu = update;
}

static size_t saved_bytes(const network *net, const layer *l, bool keeps_input) {
    dc_cuda_layer ours = describe(l, net, (int)(l - net->layers));
    ours.keeps_input = keeps_input;
    return dc_cuda_saved_bytes(dc_gpu_context(), &ours);
}

/* Stock keeps up to two copies of each output, and we keep one, or half of one in bf16. Layers spend most of the
 * difference on keeping their inputs; the rest pays for our scratch. */
void dc_gpu_fit_convolutions(network *net) {
    ptrdiff_t spare = 0;
    for (layer *l = net->layers; l < net->layers + net->n; l++) {
        if (!dc_gpu_owns(l)) continue;
        dc_gpu_release(&l->x_gpu), dc_gpu_release(&l->activation_input_gpu);
        size_t stock_bytes = output_bytes(l) * ((l->batch_normalize != 0) + stock_keeps_argument(l));
        if (l->train) spare += (ptrdiff_t)(stock_bytes / 16 * 15) - (ptrdiff_t)saved_bytes(net, l, false);
    }
    for (layer *l = net->layers; l < net->layers + net->n; l++) {
        if (!dc_gpu_owns(l) || !l->train) continue;
        ptrdiff_t extra = (ptrdiff_t)(saved_bytes(net, l, true) - saved_bytes(net, l, false));
        state_of(l)->keeps_input = extra <= spare && !l->train_only_bn;
        if (state_of(l)->keeps_input) spare -= extra;
    }
}

void dc_gpu_release_convolutions(network *net) {
    for (layer *l = net->layers; l < net->layers + net->n; l++) {
        if (!dc_gpu_owns(l)) continue;
        dc_gpu_release(&SAVED(l));
        state_of(l)->saved_bytes = 0;
    }
}
