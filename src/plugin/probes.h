/* Ways to ask a Darknet about its structs, before any of them is passed by value. */
#ifndef DC_PLUGIN_PROBES_H
#define DC_PLUGIN_PROBES_H

#include "plugin/hook.h"

#include <stddef.h>

enum { DC_PROBE_BYTES = 16384 }; /* more than two layers of any Darknet */

/* Memory in which every int holds its own offset, so that an accessor returns the offset that it read. */
int *dc_numbered_words(void);

/* Refuses the host unless its make_network(), which returns a network by value, makes one of this size. */
void dc_require_network_size(dc_function make_network, size_t size);

#endif
