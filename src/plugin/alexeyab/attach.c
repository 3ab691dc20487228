/* Takes over each network that Darknet builds. */
#include "plugin/alexeyab/host.h"

DC_API void dc_darknet_attach(network *net);

void dc_darknet_attach(network *net) {
    if (!dc_plugin_enabled()) return;
    dc_convolutions_attach(net);
#ifdef DC_PART_layers
    dc_layers_attach(net);
#endif
#ifdef DC_PART_gpu
    dc_gpu_attach(net);
#endif
}

/* The parser cannot be hooked where load_network() calls it, in the same file. But it starts with make_network() and
 * asks for the output size when its layers are complete, and those two live in another. */
static _Thread_local const layer *being_parsed;

DC_HOOK(network, make_network, (int n)) {
    bool enabled = dc_plugin_enabled();
    network net = DC_STOCK(make_network)(n);
    being_parsed = enabled ? net.layers : NULL;
    return net;
}

DC_HOOK(int, get_network_output_size, (network net)) {
    if (being_parsed && net.layers == being_parsed) {
        being_parsed = NULL;
        dc_darknet_attach(&net);
    }
    return DC_STOCK(get_network_output_size)(net);
}
