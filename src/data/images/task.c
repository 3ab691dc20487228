#include "data/images/task.h"

const dc_layer *dc_last_detection_head(const dc_network *network) {
    for (int i = dc_network_size(network) - 1; i >= 0; i--) {
        const dc_layer *layer = dc_network_layer(network, i);
        if (layer->type == DC_LAYER_YOLO || layer->type == DC_LAYER_GAUSSIAN_YOLO || layer->type == DC_LAYER_REGION ||
            layer->type == DC_LAYER_DETECTION)
            return layer;
    }
    return NULL;
}

const dc_layer *dc_answer_layer(const dc_network *network) {
    int index = dc_network_size(network) - 1;
    while (index > 0 && dc_network_layer(network, index)->type == DC_LAYER_COST) index--;
    return dc_network_layer(network, index);
}

static dc_status refuse(const dc_layer *layer, const char *key, const char *reason, dc_diagnostics *diagnostics) {
    dc_layer_report(layer, key, diagnostics, DC_ERROR, "unsupported", "%s", reason);
    return DC_UNSUPPORTED;
}

dc_status dc_check_image_input(const dc_network *network, dc_diagnostics *diagnostics) {
    const dc_layer *net = dc_network_layer(network, -1);
    const dc_layer *head = dc_last_detection_head(network);
    const dc_layer *last = head ? head : dc_answer_layer(network);
    if (!dc_layer_has(net, "width") || (net->output.c != 1 && net->output.c != 3))
        return refuse(net, "channels", "darkconv loads images of 1 or 3 channels, and no other input", diagnostics);
    if (last->type == DC_LAYER_DETECTION)
        return refuse(last, NULL, "darkconv does not read YOLOv1's boxes", diagnostics);
    if (dc_layer_has(last, "tree"))
        return refuse(last, "tree", "darkconv does not read a tree of classes", diagnostics);
    return DC_OK;
}
