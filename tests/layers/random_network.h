/* Small cfgs that mix Darknet's feed-forward layers and their options, drawn from the random stream. */
#ifndef DC_TESTS_LAYERS_RANDOM_NETWORK_H
#define DC_TESTS_LAYERS_RANDOM_NETWORK_H

#include <stdbool.h>

/* The network ends in a loss and has no momentum or decay. A resizable one has only layers that Darknet can resize,
 * and takes any multiples of 16. The caller frees the text. */
char *random_cfg(bool resizable);

#endif
