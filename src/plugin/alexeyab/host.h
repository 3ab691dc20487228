/* The plugin for AlexeyAB's Darknet: what its parts know of each other. */
#ifndef DC_PLUGIN_ALEXEYAB_HOST_H
#define DC_PLUGIN_ALEXEYAB_HOST_H

#include "darknet_fields.h"
#include "plugin/adapter/adapter.h"
#include "plugin/plugin.h"

#include <darknet.h>

/* dc_darknet_attach() under a name that a second, preloaded copy of the plugin cannot take over. */
void dc_attach(network *net);

/* The GPU part's entry, called when the parser has finished every layer, or from dc_darknet_attach(). `net` may be a
 * copy, whose workspace is not allocated yet. */
void dc_gpu_attach(network *net);

/* The index of the layer that this thread's parser is making, or -1. */
int dc_layer_being_parsed(void);

/* Whether this is a convolution whose passes can be ours. */
static inline bool dc_conv_is_ours(const layer *l) { return l->type == CONVOLUTIONAL && !l->binary && !l->xnor; }

/* Whether Darknet runs this layer on a GPU: a CUDA build that was not told -nogpu. */
static inline bool dc_host_on_gpu(const layer *l) { return l->output_gpu != NULL; }

#endif
