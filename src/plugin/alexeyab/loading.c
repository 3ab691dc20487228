/* Hooks on building a network, and on loading and saving its weights. */
#include "plugin/alexeyab/host.h"
#include "plugin/files.h"
#include "plugin/run/run.h"
#include "plugin/weights.h"

#include <errno.h>

/* The parser cannot be hooked where load_network() calls it, in the same file. But it starts with make_network() and
 * asks for the output size when its layers are complete, and those two live in another. */
static _Thread_local struct {
    const layer *layers;
    int count;
} being_parsed;

DC_HOOK(network, make_network, (int n)) {
    bool enabled = dc_plugin_enabled();
    network net = DC_STOCK(make_network)(n);
    being_parsed.layers = enabled ? net.layers : NULL;
    being_parsed.count = n;
    return net;
}

DC_HOOK(int, get_network_output_size, (network net)) {
    if (being_parsed.layers && net.layers == being_parsed.layers) {
        being_parsed.layers = NULL;
        dc_attach(&net);
    }
    return DC_STOCK(get_network_output_size)(net);
}

int dc_layer_being_parsed(void) {
    for (int i = 0; being_parsed.layers && i < being_parsed.count; i++)
        if (!being_parsed.layers[i].forward) return i;
    return -1;
}

/* Darknet's fatal messages end with errno, so ours must not stay in it. */
static _Thread_local int errno_before_parsing;

static void start_parsing(void) {
    errno_before_parsing = errno;
    if (dc_plugin_enabled()) dc_expect_cfg();
}

/* The GPU part also wants the finished network, with its workspace. */
static network *finish_parsing(network *net) {
#ifdef DC_PART_gpu
    if (dc_plugin_enabled()) dc_gpu_attach(net);
#endif
    errno = errno_before_parsing;
    return net;
}

DC_HOOK(network, parse_network_cfg, (char *cfg)) {
    start_parsing();
    network net = DC_STOCK(parse_network_cfg)(cfg);
    dc_run_start(&net);
    return *finish_parsing(&net);
}

DC_HOOK(network, parse_network_cfg_custom, (char *cfg, int batch, int time_steps)) {
    start_parsing();
    network net = DC_STOCK(parse_network_cfg_custom)(cfg, batch, time_steps);
    return *finish_parsing(&net);
}

DC_HOOK(void, load_weights_upto, (network * net, char *path, int cutoff)) {
    dc_load_weights(DC_STOCK(load_weights_upto), net, path, cutoff, dc_in_run());
}

DC_HOOK(void, load_weights, (network * net, char *path)) { dc_hook_load_weights_upto(net, path, net->n); }

/* Only a program that is about to train asks to clear the count of images. */
DC_HOOK(network *, load_network, (char *cfg, char *weights, int clear)) {
    start_parsing();
    bool for_training = dc_plugin_enabled() && clear && weights && *weights;
    network *net = finish_parsing(DC_STOCK(load_network)(cfg, for_training ? NULL : weights, clear));
    if (!for_training) return net;
    dc_load_weights(DC_STOCK(load_weights_upto), net, weights, net->n, true);
    *net->seen = 0;
    *net->cur_iteration = 0;
    return net;
}

DC_HOOK(network *, load_network_custom, (char *cfg, char *weights, int clear, int batch)) {
    start_parsing();
    return finish_parsing(DC_STOCK(load_network_custom)(cfg, weights, clear, batch));
}

/* However loading was started, this call leaves parser.c once the header has been read. */
DC_HOOK(int, get_current_batch, (network net)) {
    if (dc_plugin_enabled() && net.n > 0) dc_spot_weights(dc_cfg_of(&net), *net.seen);
    return DC_STOCK(get_current_batch)(net);
}

#ifdef DC_HAS_weights_ema
/* A frozen layer has no moving average, and stock would save it from a null pointer. */
DC_HOOK(void, save_weights_upto, (network net, char *path, int cutoff, int save_ema)) {
    layer *copy = NULL;
    if (dc_plugin_enabled() && save_ema) {
        copy = dc_need(calloc(net.n, sizeof *copy));
        net.layers = memcpy(copy, net.layers, net.n * sizeof *copy);
        for (layer *l = copy; l < copy + net.n; l++) {
            if (!l->weights_ema) l->weights_ema = l->weights;
            if (!l->biases_ema) l->biases_ema = l->biases;
            if (!l->scales_ema) l->scales_ema = l->scales;
        }
    }
    if (dc_plugin_enabled()) dc_expect_save();
    DC_STOCK(save_weights_upto)(net, path, cutoff, save_ema);
    free(copy);
}

DC_HOOK(void, save_weights, (network net, char *path)) { dc_hook_save_weights_upto(net, path, net.n, 0); }
#else
DC_HOOK(void, save_weights_upto, (network net, char *path, int cutoff)) {
    if (dc_plugin_enabled()) dc_expect_save();
    DC_STOCK(save_weights_upto)(net, path, cutoff);
}

DC_HOOK(void, save_weights, (network net, char *path)) { dc_hook_save_weights_upto(net, path, net.n); }
#endif

const dc_host dc_plugin_host = DC_HOST_ALEXEYAB;
