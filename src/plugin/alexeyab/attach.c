/* Takes over each network that Darknet builds. */
#include "plugin/alexeyab/convolution.h"
#include "plugin/alexeyab/lodging.h"
#include "plugin/alexeyab/update.h"

#include <darkconv/darknet.h>

static void announce_exceptions(const layer *l) {
    if (!dc_conv_is_ours(l)) dc_notice(DC_BINARY_NOTICE);
    if (l->coordconv || l->deform || l->reverse != 0)
        dc_notice("coordconv, reverse, sway, rotate and stretch do nothing on the CPU, as in stock Darknet");
}

/* Only without hooks: the parser has then sized a route by the output before the blur. */
static void require_blurred_sizes(const network *net, int index) {
    const layer *l = &net->layers[index];
    for (int i = 0; (l->type == ROUTE || l->type == SHORTCUT) && i < l->n; i++) {
        const layer *source = &net->layers[l->input_layers[i]];
        if (dc_conv_is_ours(source) && source->antialiasing && l->input_sizes[i] != source->outputs)
            dc_fatal("layer %d reads an antialiased layer, which needs the plugin preloaded or linked in", index);
    }
}

static void attach_convolutions(network *net) {
    int total = 0, ours = 0;
    bool on_gpu = false;
    for (int i = 0; i < net->n; i++) {
        layer *l = &net->layers[i];
        require_blurred_sizes(net, i);
        if (l->type != CONVOLUTIONAL) continue;
        on_gpu = dc_host_on_gpu(l);
        if (!on_gpu) announce_exceptions(l);
        total++;
        ours += dc_conv_is_ours(l);
        if (dc_conv_is_ours(l)) dc_conv_adopt(l);
    }
    if (!on_gpu) dc_announce(ours, total);
#ifndef DC_PART_gpu
    if (on_gpu)
        dc_notice("this Darknet runs on a GPU and the plugin was built without CUDA: its GPU passes are stock's");
#endif
}

void dc_attach(network *net) {
    if (!dc_plugin_enabled()) return;
    bool again = dc_has_schedule(net);
    dc_schedule_attach(net);
    if (again) return; /* The program may have wrapped our passes by now. */
    attach_convolutions(net);
    dc_recurrent_attach(net);
    dc_lodging_attach(net);
    for (const layer *l = net->layers; l < net->layers + net->n; l++)
        if (!dc_host_on_gpu(l)) DC_PREFER_HUGE_PAGES(l);
#ifdef DC_PART_layers
    dc_layers_attach(net);
#endif
#ifdef DC_PART_gpu
    dc_gpu_attach(net);
#endif
}

void dc_darknet_attach(network *net) { dc_attach(net); }
