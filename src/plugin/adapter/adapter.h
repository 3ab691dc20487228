/* Runs a host's network on the engine. Nothing in this folder knows a Darknet header. */
#ifndef DC_PLUGIN_ADAPTER_ADAPTER_H
#define DC_PLUGIN_ADAPTER_ADAPTER_H

#include "engine/update.h"
#include "plugin/adapter/host.h"

/* Gives a network its state, with the cfg that this thread checked last, and takes over its layers unless they run on
 * a GPU. Does nothing the second time. */
void dc_adapter_attach(const void *network);

/* Frees the state where no hook sees Darknet free the network, which cannot run again. */
void dc_adapter_detach(const void *network);

/* For a layer that Darknet is about to free. The state goes with the network's last layer. */
void dc_adapter_release_layer(void *layer);

/* The cfg that a network was built from; null if it was not checked. */
const struct dc_cfg_source *dc_cfg_of(const void *network);

/* Zeroes a delta, for the hooks on how a host does that. */
void dc_clear_delta(float *delta, size_t count);

/* The bodies of a layer's three pointers. For the update, a rule whose iteration is 0 takes that and Adam's constants
 * from the network. */
void dc_adapter_forward(const dc_host_call *call);
void dc_adapter_backward(const dc_host_call *call);
void dc_adapter_update(const void *layer, dc_update_rule rule);

#endif
