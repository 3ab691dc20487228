/* Hooks on building a network, and on loading and saving its weights, in pjreddie's Darknet. */
#include "plugin/files.h"
#include "plugin/plugin.h"
#include "plugin/probes.h"
#include "plugin/weights.h"

#include <darkconv/darknet.h>
#include <darknet.h>

/* The parser starts with make_network() and asks for the output layer when the others are complete. Unlike the parser
 * itself, a program cannot call past these two. */
static _Thread_local const network *being_parsed;

DC_HOOK(network *, make_network, (int n)) {
    bool enabled = dc_plugin_enabled();
    network *net = DC_STOCK(make_network)(n);
    being_parsed = enabled ? net : NULL;
    return net;
}

DC_HOOK(layer, get_network_output_layer, (network * net)) {
    if (net == being_parsed) {
        being_parsed = NULL;
        dc_darknet_attach(net);
    }
    return DC_STOCK(get_network_output_layer)(net);
}

DC_HOOK(network *, parse_network_cfg, (char *cfg)) {
    if (dc_plugin_enabled()) dc_expect_cfg();
    return DC_STOCK(parse_network_cfg)(cfg);
}

static void load_first_layers(network *net, char *path, int cutoff) {
    DC_STOCK(load_weights_upto)(net, path, 0, cutoff);
}

DC_HOOK(void, load_weights_upto, (network * net, char *path, int start, int cutoff)) {
    if (start != 0) return DC_STOCK(load_weights_upto)(net, path, start, cutoff);
    dc_load_weights(load_first_layers, net, path, cutoff, false);
}

/* Only a program that is about to train asks to clear the count of images. */
DC_HOOK(network *, load_network, (char *cfg, char *weights, int clear)) {
    if (!dc_plugin_enabled() || !clear || !weights || !*weights) return DC_STOCK(load_network)(cfg, weights, clear);
    network *net = DC_STOCK(load_network)(cfg, NULL, clear);
    dc_load_weights(load_first_layers, net, weights, net->n, true);
    *net->seen = 0;
    return net;
}

DC_HOOK(void, save_weights_upto, (network * net, char *path, int cutoff)) {
    if (dc_plugin_enabled()) dc_expect_save();
    DC_STOCK(save_weights_upto)(net, path, cutoff);
}

const dc_host dc_plugin_host = DC_HOST_PJREDDIE;

/* A network whose every word holds its own offset tells where Darknet expects things. */
void dc_host_verify(void) {
    if (DC_FIND(get_network_layer) || !DC_FIND(get_network_output_layer))
        dc_refuse_host("it is not pjreddie's original");
    if (DC_FIND(forward_network_gpu)) dc_refuse_host("it is built for a GPU, which changes them");

    int *numbers = dc_numbered_words();
    if (DC_STOCK(network_width)((network *)numbers) != offsetof(network, w))
        dc_refuse_host("the fields of `network` are in other places");

    /* The second of two layers laid over the numbers, with room to spare for a larger struct. */
    typedef struct roomy {
        int words[DC_PROBE_BYTES / sizeof(int)];
    } roomy;
    network two = {.n = 2, .layers = (layer *)numbers};
    roomy second = ((roomy(*)(network *))(dc_function)DC_STOCK(get_network_output_layer))(&two);
    if (second.words[0] != sizeof(layer)) dc_refuse_host("`layer` has another size");
}
