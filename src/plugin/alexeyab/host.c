/* AlexeyAB's Darknet as a host, from May 2020 on. */
#include "plugin/alexeyab/host.h"

#include <darkconv/darknet.h>

#define DC_LAYER_ARGUMENT layer
#include "plugin/passes.h"

static void adjust_layer(const layer *l, dc_host_layer *out) {
    (void)l;
    (void)out;
#ifndef DC_HAS_show_details /* [yolo]'s loss and its new_coords kept changing until this key came. */
    out->stock_loss = true;
    out->stock_only = l->type == YOLO && out->new_coords;
#endif
#ifndef DC_HAS_truth_size /* A label had no track yet. */
    if (l->max_boxes) out->truth_size = 5;
#endif
}

bool dc_host_reports_yolo(void) { return true; }

void dc_attach(network *net) {
    if (!dc_plugin_enabled() || net->n < 1) return;
    bool again = dc_host_adapted(net->layers) != NULL;
    dc_adapter_attach(net);
    if (again || !dc_host_on_gpu(net->layers)) return;
#ifdef DC_PART_gpu
    dc_gpu_attach(net);
#else
    dc_notice("this Darknet runs on a GPU and the plugin was built without CUDA: its GPU passes are stock's");
#endif
}

void dc_darknet_attach(network *net) { dc_attach(net); }

void dc_darknet_detach(network *net) { dc_adapter_detach(net); }
