/* hank-ai's Darknet as a host. A network is attached when its first layer first runs. */
#include <darknet_internal.hpp>

using layer = Darknet::Layer;
using network = Darknet::Network;
using network_state = Darknet::NetworkState;

extern "C" {
#define DC_LAYER_ARGUMENT layer &
#define DC_TYPE_NAMED(name) Darknet::ELayerType::name
#include "plugin/hank/hank.h"
#include "plugin/passes.h"

static void adjust_layer(const layer *, dc_host_layer *out) {
    out->show_details = true; /* It has dropped the key, and always computes that cost. */
}

bool dc_host_reports_yolo(void) { return false; }

dc_hank_layout dc_hank_structs(void) {
    return {.network_size = sizeof(network),
            .width_offset = offsetof(network, w),
            .layer_size = sizeof(layer),
            .outputs_offset = offsetof(layer, outputs),
            .count_offset = offsetof(network, n),
            .layers_offset = offsetof(network, layers)};
}

void dc_hank_detach_layers(void *layers) {
    network net = {};
    net.n = 1;
    net.layers = static_cast<layer *>(layers);
    dc_adapter_detach(&net);
}

DC_API void dc_darknet_detach(const network *net) { dc_adapter_detach(net); }

/* What `darknet detector ...` does in that Darknet's executable, which the library does not hold. */
DC_API int dc_hank_detector(int argc, char **argv) {
#define HOSTS(type, name) reinterpret_cast<type>(dc_hank_function(name))
    using Settings = Darknet::CfgAndState;
    try {
        Settings &settings = HOSTS(Settings & (*)(), "_ZN7Darknet11CfgAndState3getEv")();
        HOSTS(Settings & (*)(Settings *, int, char **), "_ZN7Darknet11CfgAndState17process_argumentsEiPPc")
        (&settings, argc, argv);
        int gpu = HOSTS(decltype(&find_int_arg), "_Z12find_int_argiPPcPKci")(argc, argv, "-i", 0);
        bool has_gpu = HOSTS(bool (*)(), "built_with_cuda")();
        settings.gpu_index = has_gpu ? gpu : -1;
        if (!has_gpu) HOSTS(void (*)(), "_Z8init_cpuv")();
        if (settings.gpu_index >= 0) HOSTS(void (*)(int), "cuda_set_device")(gpu);
        errno = 0;
        HOSTS(void (*)(int, char **), "_Z12run_detectoriPPc")(argc, argv);
    } catch (const std::exception &error) {
        fprintf(stderr, "\nException: %s\n", error.what());
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
}

using forward_pass = void(layer &, network_state);

static void run_forward(forward_pass *hook, void *stock, layer &l, const network_state &state) {
    bool is_first = state.index == 0 && &l == state.net.layers;
    if (!is_first || !dc_hank_runs_on_cpu() || dc_host_adapted(&l))
        return reinterpret_cast<forward_pass *>(stock)(l, state);
    dc_hank_attach(&state.net, &l, l.forward == hook && l.outputs > 0 && l.output && l.batch > 0);
    l.forward(l, state);
}

/* The types of layer that can come first in a network. */
#define HOOK(name, length)                                                                                             \
    DC_API void name(layer &l, network_state state) {                                                                  \
        static void *stock = dc_hank_function("_Z" #length #name "RN7Darknet5LayerENS_12NetworkStateE");               \
        static_assert(sizeof #name == (length) + 1);                                                                   \
        run_forward(name, stock, l, state);                                                                            \
    }
HOOK(forward_convolutional_layer, 27)
HOOK(forward_connected_layer, 23)
HOOK(forward_maxpool_layer, 21)
HOOK(forward_local_avgpool_layer, 27)
HOOK(forward_avgpool_layer, 21)
HOOK(forward_upsample_layer, 22)
HOOK(forward_reorg_layer, 19)
HOOK(forward_crnn_layer, 18)
HOOK(forward_rnn_layer, 17)
HOOK(forward_lstm_layer, 18)
