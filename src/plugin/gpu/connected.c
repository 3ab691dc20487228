/* Lets [connected] and [local] learn. Stock never updates them, which hides two faults in its code for them. */
#include "plugin/gpu/gpu.h"

typedef void update_pass(layer l, int batch, float rate, float momentum, float decay, float loss_scale);
update_pass update_connected_layer_gpu, update_local_layer_gpu;

static update_pass *stock_update(const layer *l) {
    return l->type == CONNECTED ? DC_STOCK(update_connected_layer_gpu) : DC_STOCK(update_local_layer_gpu);
}

/* The gradients are loss_scale times too large. [local] ignores that, and [connected] divides its momentum too, through
 * a null pointer if it has no batch norm. So the scale goes into the rate and the decay, as for a convolution. */
static void update(layer l, int batch, float rate, float momentum, float decay, float loss_scale) {
    stock_update (&l)(l, batch, rate / loss_scale, momentum, decay * loss_scale, 1);
}

/* [connected] has added up its bias gradient already. The second sum goes to an array that is written before it is
 * next read. */
DC_HOOK(void, backward_batchnorm_layer_gpu, (layer l, network_state state)) {
    if (l.type == CONNECTED && l.update_gpu == update) l.bias_updates_gpu = l.mean_delta_gpu;
    DC_STOCK(backward_batchnorm_layer_gpu)(l, state);
}

void dc_gpu_adopt_connected(network *net, int index) {
    layer *l = &net->layers[index];
    if (l->onlyforward || l->update_gpu != stock_update(l)) return;
    l->update_gpu = update;
    l->train = dc_gpu_trains(net);
}
