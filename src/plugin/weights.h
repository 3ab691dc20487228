/* Loading weights, for either host's `network`. */
#ifndef DC_PLUGIN_WEIGHTS_H
#define DC_PLUGIN_WEIGHTS_H

#include <darknet.h>
#include <stdbool.h>

typedef void dc_stock_loader(network *net, char *path, int cutoff);

/* Has `load` fill the first `cutoff` layers; fatal if the file does not fit them. For training, a whole file for
 * another number of classes fits: its heads are left out, and the count of images starts again. */
void dc_load_weights(dc_stock_loader *load, network *net, char *path, int cutoff, bool for_training);

#endif
